using System.IO.Pipes;
using System.Net.Sockets;
using System.Runtime.Versioning;
using System.Security.Principal;

namespace Bearerd;

/// <summary>Opens the daemon's socket or pipe, and only if it belongs to this OS user.</summary>
internal static class Transport
{
    public const string PipePrefix = @"\\.\pipe\";
    private const int BusyPipeMilliseconds = 500;

    /// <summary>Blocks while a hung daemon's backlog is full, so the caller bounds the wait.</summary>
    public static PipeStream Connect(string endpoint)
    {
        try
        {
            return OperatingSystem.IsWindows() ? ConnectPipe(endpoint) : ConnectSocket(endpoint);
        }
        catch (TimeoutException)
        {
            throw new BearerdException(ErrorCode.NoDaemon, $"no daemon is running at {endpoint}; run `bearerd start`");
        }
        catch (Exception error) when (
            error is UnauthorizedAccessException or SocketException { SocketErrorCode: SocketError.AccessDenied })
        {
            throw new BearerdException(ErrorCode.WrongUser, $"{endpoint} belongs to another user; check HOME and BEARERD_HOME");
        }
        catch (Exception error) when (error is IOException or SocketException or ArgumentException)
        {
            throw new BearerdException(ErrorCode.BadSetup, $"cannot connect to {endpoint}: {error.Message}");
        }
    }

    // Given an absolute path, the pipe class opens a Unix socket and can check the peer's uid.
    private static NamedPipeClientStream ConnectSocket(string path) => Open(path, PipeOptions.CurrentUserOnly, 0);

    // CurrentUserOnly would compare with the default owner, which is Administrators in an elevated process.
    [SupportedOSPlatform("windows")]
    private static NamedPipeClientStream ConnectPipe(string endpoint)
    {
        var pipe = Open(endpoint.Replace(PipePrefix, "", StringComparison.OrdinalIgnoreCase), PipeOptions.None, BusyPipeMilliseconds);
        using var identity = WindowsIdentity.GetCurrent();
        if (pipe.GetAccessControl().GetOwner(typeof(SecurityIdentifier)) is SecurityIdentifier owner && owner == identity.User)
        {
            return pipe;
        }
        pipe.Dispose();
        throw new UnauthorizedAccessException();
    }

    private static NamedPipeClientStream Open(string name, PipeOptions options, int milliseconds)
    {
        var pipe = new NamedPipeClientStream(
            ".", name, PipeDirection.InOut, PipeOptions.Asynchronous | options, TokenImpersonationLevel.Identification);
        try
        {
            pipe.Connect(milliseconds);
            return pipe;
        }
        catch
        {
            pipe.Dispose();
            throw;
        }
    }
}

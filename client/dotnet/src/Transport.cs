using System.IO.Pipes;
using System.Net.Sockets;
using System.Runtime.InteropServices;
using System.Runtime.Versioning;
using System.Security.Principal;

namespace Bearerd;

/// <summary>Opens the daemon's socket or pipe, and only if it belongs to this OS user or to root.</summary>
internal static class Transport
{
    public const string PipePrefix = @"\\.\pipe\";
    public const string RunAsOwner = "run this program as that user (in a container, with `--user UID`)";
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
            throw new BearerdException(ErrorCode.WrongUser, $"{endpoint} belongs to another user; check HOME and BEARERD_HOME, or {RunAsOwner}");
        }
        catch (Exception error) when (error is IOException or SocketException or ArgumentException)
        {
            throw new BearerdException(ErrorCode.BadSetup, $"cannot connect to {endpoint}: {error.Message}");
        }
    }

    // Given an absolute path, the pipe class opens a Unix socket. Its peer is whoever called listen(), which a
    // service manager may do as root, and CurrentUserOnly would refuse that.
    private static NamedPipeClientStream ConnectSocket(string path)
    {
        var pipe = Open(path, 0);
        try
        {
            var peer = PeerUid(pipe);
            return peer == 0 || peer == geteuid() ? pipe : throw new UnauthorizedAccessException();
        }
        catch
        {
            pipe.Dispose();
            throw;
        }
    }

    private static uint PeerUid(PipeStream pipe)
    {
        using var socket = new Socket(new SafeSocketHandle(pipe.SafePipeHandle.DangerousGetHandle(), ownsHandle: false));
        // SOL_SOCKET and SO_PEERCRED of Linux, or SOL_LOCAL and LOCAL_PEERCRED of macOS and FreeBSD.
        var (level, option) = OperatingSystem.IsLinux() ? (1, 17) : (0, 1);
        Span<byte> fields = stackalloc byte[128];
        // In both structures the uid is the second word.
        return BitConverter.ToUInt32(fields[4..socket.GetRawSocketOption(level, option, fields)]);
    }

    [DllImport("libc")]
    private static extern uint geteuid();

    // CurrentUserOnly would compare with the default owner, which is Administrators in an elevated process.
    [SupportedOSPlatform("windows")]
    private static NamedPipeClientStream ConnectPipe(string endpoint)
    {
        var pipe = Open(endpoint.Replace(PipePrefix, "", StringComparison.OrdinalIgnoreCase), BusyPipeMilliseconds);
        using var identity = WindowsIdentity.GetCurrent();
        if (pipe.GetAccessControl().GetOwner(typeof(SecurityIdentifier)) is SecurityIdentifier owner && owner == identity.User)
        {
            return pipe;
        }
        pipe.Dispose();
        throw new UnauthorizedAccessException();
    }

    private static NamedPipeClientStream Open(string name, int milliseconds)
    {
        var pipe = new NamedPipeClientStream(
            ".", name, PipeDirection.InOut, PipeOptions.Asynchronous, TokenImpersonationLevel.Identification);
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

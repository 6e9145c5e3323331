using System.IO.Pipes;
using System.Net.Sockets;
using System.Runtime.CompilerServices;

namespace Bearerd;

/// <summary>One connection, for one caller at a time. After a failure to send or receive, dispose of it.</summary>
internal sealed class Connection(PipeStream stream) : IDisposable
{
    private const int MaxLineBytes = 1 << 20;
    private static readonly TimeSpan BriefWait = TimeSpan.FromMilliseconds(1);

    // On Unix the pipe is a socket. This second view of it is only polled.
    private readonly Socket? socket =
        OperatingSystem.IsWindows() ? null : new(new SafeSocketHandle(stream.SafePipeHandle.DangerousGetHandle(), ownsHandle: false));

    // Kept between requests, to spare each one a timer.
    private CancellationTokenSource deadline = new();
    private byte[] buffer = new byte[4096];
    private int start, end;

    public static async Task<Connection> OpenAsync(string endpoint, TimeSpan patience, CancellationToken cancel)
    {
        try
        {
            var connecting = Task.Run(() => Transport.Connect(endpoint), cancel);
            return new(await connecting.WaitAsync(patience, cancel).ConfigureAwait(false));
        }
        catch (TimeoutException)
        {
            throw Hung();
        }
    }

    /// <summary>Sends <paramref name="request"/> if there is one, and gives the next line, which is valid until the next call.</summary>
    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder<>))]
    public async ValueTask<ReadOnlyMemory<byte>> ExchangeAsync(byte[]? request, TimeSpan patience, CancellationToken cancel)
    {
        if (!deadline.TryReset()) deadline = new();
        deadline.CancelAfter(patience);
        using var link = cancel.UnsafeRegister(static source => ((CancellationTokenSource)source!).Cancel(), deadline);
        try
        {
            if (request is not null)
            {
                await stream.WriteAsync(request, deadline.Token).ConfigureAwait(false);
                // Nearly every reply comes within microseconds, which is less than a trip through the thread pool takes.
                socket?.Poll(BriefWait, SelectMode.SelectRead);
            }
            int length;
            while ((length = buffer.AsSpan(start..end).IndexOf((byte)'\n')) < 0)
            {
                var count = await stream.ReadAsync(Space(), deadline.Token).ConfigureAwait(false);
                end += count > 0 ? count : throw Dropped();
            }
            var line = buffer.AsMemory(start, length);
            start += length + 1;
            return line;
        }
        catch (OperationCanceledException)
        {
            cancel.ThrowIfCancellationRequested();
            throw Hung();
        }
        catch (IOException)
        {
            throw Dropped();
        }
    }

    public void Dispose()
    {
        socket?.Dispose();
        stream.Dispose();
        deadline.Dispose();
    }

    private Memory<byte> Space()
    {
        buffer.AsSpan(start..end).CopyTo(buffer);
        (start, end) = (0, end - start);
        if (end > MaxLineBytes) throw Wire.Garbled();
        if (end == buffer.Length) Array.Resize(ref buffer, 2 * end);
        return buffer.AsMemory(end);
    }

    private static BearerdException Hung() =>
        new(ErrorCode.NoAnswer, "the daemon did not answer in time; run `bearerd restart`");

    private static BearerdException Dropped() =>
        new(ErrorCode.Busy, "the daemon keeps dropping the connection; try again, or see `bearerd status`");
}

using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Bearerd;

/// <summary>
/// The kept connections. One leaves the pool for a whole request and returns only after its reply, so
/// callers never read each other's replies, and one that is cancelled takes its connection with it.
/// </summary>
internal sealed class Pool : IDisposable
{
    private const int MaxIdle = 8;
    private const int LongestPauseMilliseconds = 250;

    private readonly Stack<Connection> idle = new();
    private volatile bool disposed;

    public Pool() => IsGiven = (Endpoint = Given.Endpoint(Home)) is not null;

    /// <summary>Whether <c>BEARERD_SOCKET</c> names the endpoint. If so, no command is run.</summary>
    public bool IsGiven { get; }

    /// <summary>The variables that say where its daemon is.</summary>
    public Snapshot Home { get; } = new Snapshot().Narrow(["BEARERD_HOME", Given.Variable, "HOME", "LOCALAPPDATA", "USERPROFILE"]);

    public bool IsDisposed => disposed;

    /// <summary>The socket or pipe, once the command has named it.</summary>
    public string? Endpoint { get; set; }

    public Task<Connection> OpenAsync(TimeSpan patience, CancellationToken cancel)
    {
        var endpoint = Endpoint ?? throw new BearerdException(ErrorCode.NoDaemon, "no daemon is known; run `bearerd start`");
        if (IsGiven) Given.CheckEndpoint(endpoint);
        return Connection.OpenAsync(endpoint, patience, cancel);
    }

    /// <summary>Sends one request, connecting again for as long as the daemon drops the connection.</summary>
    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder<>))]
    public async ValueTask<T> CallAsync<T>(Line request, ReplyReader<T> read, TimeSpan patience, CancellationToken cancel)
    {
        ObjectDisposedException.ThrowIf(disposed, typeof(BearerdClient));
        long? firstFailure = null;
        for (var pause = 0; ; pause = Math.Min(2 * pause + 5, LongestPauseMilliseconds))
        {
            var connection = Take();
            try
            {
                connection ??= await OpenAsync(patience, cancel).ConfigureAwait(false);
                var asked = DateTimeOffset.UtcNow;
                var line = await connection.ExchangeAsync(request.Bytes, patience, cancel).ConfigureAwait(false);
                var reply = read(line);
                if (IsGiven && reply is Token token) reply = (T)(object)Given.OnOwnClock(token, line, asked);
                if (Keep(connection)) connection = null;
                return reply;
            }
            catch (BearerdException failure) when (IsGiven || failure.Code == ErrorCode.Busy)
            {
                // A forwarder whose far end is down drops every connection.
                var (error, outage) = IsGiven ? (Given.Explain(Endpoint!, failure), Given.OutagePatience) : (failure, patience);
                if (error.Code != ErrorCode.Busy || Stopwatch.GetElapsedTime(firstFailure ??= Stopwatch.GetTimestamp()) >= outage) throw error;
                CloseIdle();
            }
            finally
            {
                connection?.Dispose();
            }
            await Task.Delay(pause, cancel).ConfigureAwait(false);
        }
    }

    public void Dispose()
    {
        disposed = true;
        CloseIdle();
    }

    private Connection? Take()
    {
        lock (idle) return idle.TryPop(out var connection) ? connection : null;
    }

    private bool Keep(Connection connection)
    {
        lock (idle)
        {
            if (disposed || idle.Count == MaxIdle) return false;
            idle.Push(connection);
            return true;
        }
    }

    public void CloseIdle()
    {
        while (Take() is { } connection) connection.Dispose();
    }
}

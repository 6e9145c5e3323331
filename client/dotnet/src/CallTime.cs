using System.Diagnostics;

namespace Bearerd;

/// <summary>
/// Runs from when the caller asked, on its own clocks, since the daemon's may differ. A steady clock stops while the
/// machine sleeps, and the wall clock can be set back, so the one that has run further counts.
/// </summary>
internal sealed class CallTime
{
    /// <summary>An order's. It holds for every call if the daemon is too old to state a limit.</summary>
    private const long ShortestLimitMilliseconds = 5000;

    private readonly DateTimeOffset wall = DateTimeOffset.UtcNow;
    private readonly Stopwatch steady = Stopwatch.StartNew();

    public long WaitedMilliseconds => Math.Max((long)(DateTimeOffset.UtcNow - wall).TotalMilliseconds, steady.ElapsedMilliseconds);

    /// <summary>The token in a reply to <c>pace</c>, unless a frozen daemon or a stalled tunnel has made it late.</summary>
    public Token Take(ReadOnlyMemory<byte> line)
    {
        if (WaitedMilliseconds <= (Wire.Number(line, "time_limit_ms") ?? ShortestLimitMilliseconds)) return Wire.Token(line);
        const string Late = "the call's turn came too late, so it was not sent; make it again if it is still wanted";
        throw new BearerdException(ErrorCode.RateLimited, Late) { RetryAfter = TimeSpan.FromSeconds(1) };
    }
}

using System.Runtime.CompilerServices;

namespace Bearerd;

/// <summary>Follows an account's token, through restarts of the daemon.</summary>
internal sealed class Watcher(BearerdClient client, string account, Action<BearerdException>? onFailure) : IDisposable
{
    // Keeps a daemon that is stopping, or crashing, from being asked in a tight loop.
    private static readonly TimeSpan ShortPause = TimeSpan.FromMilliseconds(100);
    private static readonly TimeSpan UsualPause = TimeSpan.FromSeconds(1);

    private readonly Pin pin = new("watch");
    private Account? meaning;
    private Connection? connection;
    private string? fetched;
    private byte[]? unsent;
    private TimeSpan pause;

    public static async IAsyncEnumerable<Token> FollowAsync(
        BearerdClient client, string account, Action<BearerdException>? onFailure, [EnumeratorCancellation] CancellationToken cancel)
    {
        using var watcher = new Watcher(client, account, onFailure);
        string? told = null;
        while (true)
        {
            var news = watcher.connection is { } open ? watcher.HearAsync(open, cancel) : watcher.BeginAsync(cancel);
            if (await news.ConfigureAwait(false) is { } token && token.AccessToken != told)
            {
                told = token.AccessToken;
                yield return token;
            }
        }
    }

    public void Dispose() => connection?.Dispose();

    private async Task<Token?> BeginAsync(CancellationToken cancel)
    {
        await Task.Delay(pause, cancel).ConfigureAwait(false);
        pause = ShortPause;
        try
        {
            var token = pin.Check(await client.GetTokenAsync(account, cancel).ConfigureAwait(false));
            fetched = token.AccessToken;
            meaning = client.Known(account) is { } known && known.Id == token.Id ? known : null;
            connection = await client.Pool.OpenAsync(client.Timeout, cancel).ConfigureAwait(false);
            unsent = Wire.Request("watch", ("account", token.Id));
            return token;
        }
        catch (BearerdException error) when (error.IsTransient || error.Code == ErrorCode.NoDaemon)
        {
            pause = error.RetryAfter > UsualPause ? error.RetryAfter.Value : UsualPause;
            onFailure?.Invoke(error);
            return null;
        }
    }

    private async Task<Token?> HearAsync(Connection open, CancellationToken cancel)
    {
        (var request, unsent) = (unsent, null);
        try
        {
            var token = Wire.Token(await open.ExchangeAsync(request, Timeout.InfiniteTimeSpan, cancel).ConfigureAwait(false));
            // The line may have lain unread, and only a fresh one relates the daemon's clock to ours.
            var needsFetch = client.Pool.IsGiven && token.AccessToken != fetched;
            if (meaning is { Environment.IsCurrent: true } && !needsFetch) return token;
        }
        catch (BearerdException error) when (error.Code is ErrorCode.IssuerUnavailable or ErrorCode.RateLimited)
        {
            onFailure?.Invoke(error);
            return null;
        }
        catch (BearerdException error) when (error.Code == ErrorCode.Busy || error.CommandMayHelp)
        {
            // An ordinary fetch gives the same failure, or cures it by starting the daemon.
        }
        open.Dispose();
        connection = null;
        return null;
    }
}

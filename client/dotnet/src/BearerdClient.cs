using System.Collections.Concurrent;
using System.Text;

namespace Bearerd;

/// <summary>
/// A client of this user's daemon. Share one between threads and tasks: it keeps its connections, and
/// reconnects by itself. Any call may be cancelled. Failures are <see cref="BearerdException"/>s.
/// </summary>
public sealed class BearerdClient : IDisposable
{
    /// <summary>A refusal is short, so no longer body is looked at.</summary>
    internal const int LongestRefusal = 4096;

    private readonly ConcurrentDictionary<string, Account> accounts = new();
    private readonly Command command = new();

    /// <summary>A client for the whole process. Do not dispose of it.</summary>
    public static BearerdClient Shared { get; } = new();

    /// <summary>The <c>bearerd</c> to run. By default <c>BEARERD_BIN</c>, or else one beside the application or on <c>PATH</c>.</summary>
    public string? Program { get; init; }

    /// <summary>How long the daemon may take to answer. A run of <c>bearerd</c>, which may start it first, gets twice that.</summary>
    public TimeSpan Timeout
    {
        get => timeout;
        init => timeout = value > TimeSpan.Zero && value <= TimeSpan.FromDays(1)
            ? value
            : throw new ArgumentOutOfRangeException(nameof(Timeout), "give a time above zero, and of a day at most");
    }

    private readonly TimeSpan timeout = TimeSpan.FromSeconds(30);

    private volatile Pool pool = new();

    /// <summary>The connections to the daemon that the variables now lead to.</summary>
    internal Pool Pool
    {
        get
        {
            var known = pool;
            if (known.Home.IsCurrent || known.IsDisposed) return known;
            lock (accounts)
            {
                if (pool == known) pool = new();
                known.CloseIdle();
                accounts.Clear();
                return pool;
            }
        }
    }

    /// <summary>A working token for a name such as <c>ls</c>, an id or an MCP server's URL. Starts the daemon if need be.</summary>
    public Task<Token> GetTokenAsync(string account, CancellationToken cancel = default) => FetchAsync(account, null, cancel);

    /// <summary>
    /// Waits for a turn in the call budget that all processes on the key share, and gives the token to make
    /// <paramref name="call"/> with, at once. That is the issuer's name for it, such as <c>t1102</c>. After
    /// <see cref="ErrorCode.RateLimited"/>, do not send it. Cancelling gives up the place in the queue.
    /// </summary>
    public async Task<Token> PaceAsync(string account, string call, CancellationToken cancel = default)
    {
        var time = new CallTime();
        var id = Known(account)?.Id ?? (await GetTokenAsync(account, cancel).ConfigureAwait(false)).Id;
        return await TurnAsync(id, call, null, time, cancel).ConfigureAwait(false);
    }

    /// <summary>Reports that the API refused <paramref name="token"/>, and gets the one to use instead.</summary>
    public Task<Token> RefusedAsync(Token token, CancellationToken cancel = default) =>
        FetchAsync(token.Id, token.AccessToken, cancel);

    /// <summary>
    /// Whether the API's response to a call with <paramref name="token"/> says that the token was refused.
    /// Such a call did not run, and is the only kind that is safe to send again.
    /// </summary>
    public async Task<bool> IsRefusalAsync(Token token, int status, ReadOnlyMemory<byte> body, CancellationToken cancel = default) =>
        await JudgeAsync(token, status, body, cancel).ConfigureAwait(false) == Rejection.RefusedToken;

    internal Task<Rejection> JudgeAsync(Token token, int status, ReadOnlyMemory<byte> body, CancellationToken cancel)
    {
        var text = body.Length > LongestRefusal ? "" : Encoding.UTF8.GetString(body.Span);
        var request = Wire.Request("judge", ("account", token.Id), ("status", status), ("body", text));
        return CallAsync(request, Wire.Verdict, () => GetTokenAsync(token.Id, cancel), cancel);
    }

    /// <summary>The daemon and its accounts. Starts nothing.</summary>
    public async Task<Status> GetStatusAsync(CancellationToken cancel = default)
    {
        var daemon = Pool;
        if (daemon.Endpoint is not null)
        {
            return await daemon.CallAsync(Wire.Request("status"), Wire.Status, Timeout, cancel).ConfigureAwait(false);
        }
        var status = Wire.Status(await RunAsync(["status", "--json"], null, cancel).ConfigureAwait(false));
        daemon.Endpoint = status.Endpoint;
        return status;
    }

    /// <summary>
    /// The current token, and then each new one as soon as there is one, through restarts of the daemon. A
    /// transient failure goes to <paramref name="onFailure"/> and is waited out. Any other is thrown.
    /// </summary>
    public IAsyncEnumerable<Token> WatchAsync(
        string account, Action<BearerdException>? onFailure = null, CancellationToken cancel = default) =>
        Watcher.FollowAsync(this, account, onFailure, cancel);

    /// <summary>The store on the daemon's slot <paramref name="name"/>.</summary>
    public SlotStore Store(string name) => new(this, name);

    /// <summary>
    /// An <see cref="HttpClient"/> with a <see cref="BearerdHandler"/>. A relative URL means the account's
    /// API, and a redirect is returned and not followed.
    /// </summary>
    public HttpClient CreateHttpClient(string account) =>
        new(new BearerdHandler(account, this) { InnerHandler = new SocketsHttpHandler { AllowAutoRedirect = false } })
        {
            BaseAddress = BearerdHandler.AccountOrigin,
        };

    /// <summary>Closes the kept connections. The daemon carries on.</summary>
    public void Dispose() => pool.Dispose();

    internal Task<byte[]> RunAsync(string[] arguments, string? input, CancellationToken cancel, Snapshot? environment = null) =>
        command.RunAsync(Program, arguments, input, environment ?? new(), 2 * Timeout, cancel);

    /// <summary>What <paramref name="name"/> means, unless the command has yet to be asked with these variables.</summary>
    internal Account? Known(string name) => accounts.TryGetValue(name, out var account) && account.Environment.IsCurrent ? account : null;

    internal Task<Token> TurnAsync(
        string id, string call, HttpCall? named, CallTime time, CancellationToken cancel, bool afterTooFast = false)
    {
        byte[] Request() => Wire.Request(
            "pace", ("account", id), ("call", call), ("request", named), ("waited_ms", time.WaitedMilliseconds),
            ("after_too_fast", afterTooFast));
        return CallAsync(new(Request), time.Take, () => GetTokenAsync(id, cancel), cancel);
    }

    /// <summary>Sends a request, and once more after <paramref name="start"/> if that may help.</summary>
    internal async Task<T> CallAsync<T>(Line request, ReplyReader<T> read, Func<Task> start, CancellationToken cancel)
    {
        try
        {
            return await Pool.CallAsync(request, read, Timeout, cancel).ConfigureAwait(false);
        }
        catch (BearerdException error) when (error.CommandMayHelp)
        {
            await start().ConfigureAwait(false);
            return await Pool.CallAsync(request, read, Timeout, cancel).ConfigureAwait(false);
        }
    }

    private async Task<Token> FetchAsync(string name, string? refused, CancellationToken cancel)
    {
        var (daemon, account) = (Pool, Known(name));
        if (account is not null)
        {
            var request = refused is null ? account.Request : Wire.Request("token", ("account", account.Id), ("refused", refused));
            try
            {
                return await daemon.CallAsync(request, account.Read, Timeout, cancel).ConfigureAwait(false);
            }
            catch (BearerdException error) when (error.CommandMayHelp)
            {
                // The command starts the daemon, or brings it this process's keys.
            }
        }
        var (environment, asked) = (new Snapshot(), account?.Id ?? name);
        Token token;
        if (daemon.IsGiven)
        {
            var request = Wire.Request("token", ("account", Given.Resolve(environment, asked)), ("refused", refused));
            token = await daemon.CallAsync(request, Wire.Token, Timeout, cancel).ConfigureAwait(false);
            Given.Check(environment, asked, token);
        }
        else
        {
            string[] flags = refused is null ? [] : ["--refused"];
            var line = await RunAsync(["token", "--json", .. flags, "--", asked], refused, cancel, environment).ConfigureAwait(false);
            token = Wire.Token(line);
            daemon.Endpoint = Wire.Endpoint(line);
            environment.Narrow(Wire.Variables(line));
        }
        if (account is null) accounts[name] = accounts[token.Id] = new(token.Id, environment);
        return token;
    }
}

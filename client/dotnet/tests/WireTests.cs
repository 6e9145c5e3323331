using System.Runtime.InteropServices;
using System.Text;
using System.Text.Json.Nodes;
using Bearerd;
using static Check;

/// <summary>The client against the wire examples, and against a daemon that misbehaves.</summary>
static class WireTests
{
    public static async Task ItSendsTheRequestsAndReadsTheReplies(Home home)
    {
        using var script = new Script(home);
        var (client, store) = (script.Client, script.Client.Store("notes"));
        var played = script.Play(
            "token", "refused", "unknown_fields", "pace", "judge_refused", "judge_not_refused", "status",
            "store_load_empty", "store_save", "store_load", "store_clear");
        var first = await client.GetTokenAsync("ls");
        Equal(("first-token", 1798927197), (first.AccessToken, first.ExpiresAt.ToUnixTimeSeconds()));
        Equal(first, await client.GetTokenAsync("ls"));
        Equal(first with { AccessToken = "second-token" }, await client.RefusedAsync(first));
        That(await client.GetTokenAsync("ls") is { AccessToken: "first-token", Market: null });
        Equal(first, await client.PaceAsync("ls", "t1102"));
        var body = Encoding.UTF8.GetBytes((string)Script.Examples["judge_refused"]!["request"]!["body"]!);
        That(await client.IsRefusalAsync(first, 500, body));
        That(!await client.IsRefusalAsync(first, 500, new byte[4097]));
        That(await client.GetStatusAsync() is { Pid: 4242, Accounts: [{ Names: ["ls"], State: "ready", Fetches: 12, LastError: null }] });

        var text = (string?)Script.Examples["store_load"]!["reply"]!["text"];
        Equal(null, await store.LoadAsync());
        await store.SaveAsync(text);
        Equal(text, await store.LoadAsync());
        await store.SaveAsync(null);
        await played;
    }

    public static async Task ItReadsTheErrorsAndRunsTheCommandAgainWhereThatMayHelp(Home home)
    {
        using var script = new Script(home);
        await script.Client.GetTokenAsync("ls");
        foreach (var (name, code, seconds) in new (string, ErrorCode, double?)[]
        {
            ("issuer_unavailable", ErrorCode.IssuerUnavailable, 4),
            ("unknown_code", ErrorCode.Unknown, null),
            // The second run of the scripted command answers bad_credentials.
            ("unknown_account", ErrorCode.BadCredentials, 60),
            ("bad_credentials", ErrorCode.BadCredentials, 60),
        })
        {
            var played = script.Play(name);
            Equal(seconds, (await Fails(code, script.Client.GetTokenAsync("ls"))).RetryAfter?.TotalSeconds);
            await played;
        }
    }

    public static async Task AWatchPassesOnAFailureAndCarriesOn(Home home)
    {
        using var script = new Script(home);
        var (played, failures) = (script.Play("watch"), new List<BearerdException>());
        await using var watch = script.Client.WatchAsync("ls", failures.Add).GetAsyncEnumerator();
        Equal("first-token", (await Next(watch)).AccessToken);
        Equal("second-token", (await Next(watch)).AccessToken);
        Equal(ErrorCode.IssuerUnavailable, failures.Single().Code);
        await played;
    }

    public static async Task AGarbledOrHungDaemonIsAClearError(Home home)
    {
        using var script = new Script(home, seconds: 2);
        await script.Client.GetTokenAsync("ls");
        foreach (var text in new[] { "not JSON\n", "[]\n", "{\"ok\":true}\n", "{\"ok\":true" })
        {
            var babbling = script.Babble(text);
            var error = await Fails(ErrorCode.NoAnswer, script.Client.GetTokenAsync("ls"));
            That(error.Message.Contains("bearerd restart"));
            (await babbling).Dispose();
        }
    }

    public static async Task AnotherUsersSocketIsRefused(Home home)
    {
        const uint Nobody = 65534;
        File.SetUnixFileMode(home.Folder, (UnixFileMode)0b111_111_111);
        if (seteuid(Nobody) != 0) throw new SkippedException("only root can listen as another user");
        using var script = ThenAsRoot(() => new Script(home));
        await script.Client.GetTokenAsync("ls");
        await Fails(ErrorCode.WrongUser, script.Client.GetTokenAsync("ls"));
    }

    public static async Task AnotherUsersSocketIsTakenIfThatUserIsRoot(Home home)
    {
        const uint Nobody = 65534;
        using var script = new Script(home);
        await script.Client.GetTokenAsync("ls");
        File.SetUnixFileMode(home.Folder, (UnixFileMode)0b111_111_111);
        File.SetUnixFileMode(Path.Join(home.Folder, "script.sock"), (UnixFileMode)0b111_111_111);
        var played = script.Play("token");
        if (seteuid(Nobody) != 0) throw new SkippedException("only root can connect as another user");
        Equal("first-token", ThenAsRoot(() => script.Client.GetTokenAsync("ls").Result).AccessToken);
        await played;
    }

    public static async Task ATurnThatComesAfterTheCallsTimeIsDropped(Home home)
    {
        using var script = new Script(home);
        await script.Client.GetTokenAsync("ls");
        var turn = script.Client.PaceAsync("ls", "t1102");
        await Task.Delay(20);
        using var socket = await script.Babble(TokenLine("time_limit_ms", 1));
        await Fails(ErrorCode.RateLimited, turn);
    }

    public static async Task AGivenDaemonsClockMayDiffer(Home home)
    {
        using var script = new Script(home);
        Environment.SetEnvironmentVariable("BEARERD_SOCKET", Path.Join(home.Folder, "script.sock"));
        try
        {
            var token = script.Client.GetTokenAsync((string)Script.Examples["token"]!["reply"]!["id"]!);
            using var socket = await script.Babble(TokenLine("expires_in", 600));
            That(((await token).ExpiresAt - DateTimeOffset.UtcNow).TotalSeconds is > 500 and <= 600);
        }
        finally
        {
            Environment.SetEnvironmentVariable("BEARERD_SOCKET", null);
        }
    }

    public static async Task AServersOwnHeaderGetsTheBareTokenAndNoRedirectDoes(Home home)
    {
        using var script = new Script(home);
        await script.Client.GetTokenAsync("ls");
        var (line, api) = (TokenLine("token_header", "X-API-Key"), new HeaderRecorder());
        var babbling = script.Babble(line + line);
        using var http = new HttpClient(new BearerdHandler("ls", script.Client) { InnerHandler = api });
        await http.GetAsync(BearerdHandler.AccountOrigin);
        Equal("X-API-Key: first-token", api.Headers);
        // Nothing may leave loopback, even if the check fails.
        var nowhere = new Uri("http://127.0.0.1:1");
        using var following = new HttpClient(
            new BearerdHandler("ls", script.Client) { InnerHandler = new SocketsHttpHandler(), AllowedOrigins = [nowhere] });
        await Fails(ErrorCode.BadSetup, following.GetAsync(nowhere));
        (await babbling).Dispose();
    }

    private static string TokenLine(string name, JsonNode value)
    {
        var reply = Script.Examples["unknown_fields"]!["reply"]!.DeepClone();
        reply[name] = value;
        return reply.ToJsonString() + "\n";
    }

    private sealed class HeaderRecorder : HttpMessageHandler
    {
        public string? Headers { get; private set; }

        protected override Task<HttpResponseMessage> SendAsync(HttpRequestMessage request, CancellationToken cancel)
        {
            Headers = request.Headers.ToString().Trim();
            return Task.FromResult(new HttpResponseMessage());
        }
    }

    private static T ThenAsRoot<T>(Func<T> work)
    {
        try
        {
            return work();
        }
        finally
        {
            Equal(0, seteuid(0));
        }
    }

    [DllImport("libc")]
    private static extern int seteuid(uint user);
}

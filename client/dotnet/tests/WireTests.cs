using System.Runtime.InteropServices;
using System.Text;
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

using Bearerd;
using static Check;

/// <summary>The client against the real daemon.</summary>
static class ClientTests
{
    public static async Task ManyFirstCallersCauseOneIssuanceAndOutliveTheDaemon(Home home)
    {
        await Fails(ErrorCode.NoDaemon, home.Client.GetStatusAsync());
        var tokens = await Task.WhenAll(Enumerable.Range(0, 50).Select(_ => home.Client.GetTokenAsync("ls")));
        var token = tokens.Distinct().Single();
        Equal(1, (await home.Client.GetStatusAsync()).Accounts.Single().Fetches);
        That(!token.ToString().Contains(token.AccessToken[^8..]));
        Equal((new Uri(Home.Origin), "virtual"), (token.Origin, token.Market));

        await home.KillDaemon();
        Equal(token.AccessToken, (await home.Client.GetTokenAsync("ls")).AccessToken);
        Equal(1, await home.Count("issuances"));
        await home.KillDaemon();
        That((await home.Client.RefusedAsync(token)).AccessToken != token.AccessToken);
    }

    public static async Task TurnsComeFromTheSharedBudgetEvenAfterACrash(Home home)
    {
        var token = await home.Client.PaceAsync("ls", "t1102");
        await home.KillDaemon();
        File.WriteAllText(Path.Join(Home.Variable("BEARERD_HOME"), "config.toml"), "[limits.ls]\nCSPAT00601 = 0.01");
        Equal(token, await home.Client.PaceAsync("ls", "t1102"));
        Equal(token, await home.Client.PaceAsync("ls", "CSPAT00601"));
        await Fails(ErrorCode.RateLimited, home.Client.PaceAsync("ls", "CSPAT00601"));
        That((await home.Client.GetStatusAsync()).Accounts is [{ Calls: { Granted: 2, Refused: 1 } }]);
    }

    public static async Task AnOrderThatWaitedForTheCommandGetsNoLateTurn(Home home)
    {
        using var client = new BearerdClient { Program = Script.Program(home, $"sleep 6; exec '{Home.Binary}' \"$@\"") };
        await Fails(ErrorCode.RateLimited, client.PaceAsync("ls", "CSPAT00601"));
    }

    public static async Task AWrongSecretIsATypedErrorWithoutTheSecret(Home home)
    {
        Environment.SetEnvironmentVariable("LS_APPSECRETKEY", "a-mistyped-secret");
        var error = await Fails(ErrorCode.BadCredentials, home.Client.GetTokenAsync("ls"));
        That(error is { IssuerCode: "IGW00105", RetryAfter: not null, IsTransient: false });
        That(!error.ToString().Contains("a-mistyped-secret"));
        await Fails(ErrorCode.UnknownAccount, home.Client.GetTokenAsync("--help"));
    }

    public static async Task TasksNeverGetEachOthersRepliesThoughSomeAreCancelled(Home home)
    {
        var token = await home.Client.GetTokenAsync("ls");
        await Task.WhenAll(Enumerable.Range(0, 16).Select(number => Task.Run(async () =>
        {
            var store = home.Client.Store($"slot {number}");
            await store.SaveAsync($"text {number}");
            for (var round = 0; round < 30; round++)
            {
                using var cancel = new CancellationTokenSource();
                Task abandoned = home.Client.GetStatusAsync(cancel.Token);
                cancel.Cancel();
                await abandoned.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
                Equal($"text {number}", await store.LoadAsync());
                Equal(token.AccessToken, (await home.Client.GetTokenAsync("ls")).AccessToken);
            }
        })));
    }

    public static async Task ASlotKeepsAnyTextInOrderAndThroughACrash(Home home)
    {
        var store = home.Client.Store("-notes");
        Equal(null, await store.LoadAsync());
        foreach (var text in new[] { "", "토큰 🔑\r\n\0", new string('\x01', 128 << 10), null })
        {
            await store.SaveAsync(text);
            Equal(text, await store.LoadAsync());
        }
        await Task.WhenAll(Enumerable.Range(1, 20).Select(number => store.SaveAsync($"{number}")));
        await Fails(ErrorCode.BadRequest, store.SaveAsync(new string('x', 2 << 20)));
        await Fails(ErrorCode.BadRequest, store.SaveAsync("\ud800"));
        await home.KillDaemon();
        Equal("20", await store.LoadAsync());
    }

    public static async Task AWatchGivesEachTokenOnceThroughACrash(Home home)
    {
        using var cancel = new CancellationTokenSource();
        await using var watch = home.Client.WatchAsync("ls").GetAsyncEnumerator(cancel.Token);
        var token = await Next(watch);
        foreach (var crash in new[] { false, true })
        {
            var news = Next(watch);
            if (crash) await home.KillDaemon();
            token = await home.Client.RefusedAsync(token);
            Equal(token.AccessToken, (await news).AccessToken);
        }
        cancel.CancelAfter(50);
        await Throws<OperationCanceledException>(Next(watch));
        await Fails(ErrorCode.UnknownAccount, Next(home.Client.WatchAsync("ls:other").GetAsyncEnumerator()));
    }

    public static async Task AMissingFailingOrHungProgramIsAClearError(Home home)
    {
        foreach (var program in new[] { "no-such-bearerd", Path.Join(home.Folder, "no-such-bearerd") })
        {
            var error = await Fails(ErrorCode.BadSetup, new BearerdClient { Program = program }.GetTokenAsync("ls"));
            That(error.Message.Contains(program) && error.Message.Contains("BEARERD_BIN"));
        }
        var failing = new BearerdClient { Program = Script.Program(home, "echo too old >&2; exit 2") };
        That((await Fails(ErrorCode.BadSetup, failing.GetTokenAsync("ls"))).Message.Contains("too old"));
        var hung = new BearerdClient { Program = Script.Program(home, "exec sleep 600"), Timeout = TimeSpan.FromMilliseconds(100) };
        await Fails(ErrorCode.NoAnswer, hung.GetTokenAsync("ls"));
    }
}

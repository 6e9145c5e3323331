using Bearerd;
using static Check;

/// <summary>A client follows the process's variables, and what was kept never changes account.</summary>
static class EnvironmentTests
{
    /// <summary>Leaves the daemon with a real account, and this process with no keys.</summary>
    private static async Task<Token> Keyless(Home home)
    {
        Environment.SetEnvironmentVariable("LS_MARKET", "real");
        await home.Client.GetTokenAsync("ls");
        Home.DropVariables();
        return await home.Client.GetTokenAsync("ls");
    }

    public static async Task KeysThatAreAddedOrRemovedCountAtOnce(Home home)
    {
        await Keyless(home);
        home.UseNewSandbox();
        Equal(new Uri(Home.Origin), (await home.Client.PaceAsync("ls", "t1102")).Origin);
        Equal(new Uri(Home.Origin), (await home.Client.GetTokenAsync("ls")).Origin);
        Home.DropVariables();
        await Fails(ErrorCode.AmbiguousAccount, home.Client.GetTokenAsync("ls"));
    }

    public static async Task AMarketABaseUrlOrAHomeThatIsSetLaterCounts(Home home)
    {
        var real = await Keyless(home);
        home.UseNewSandbox();
        foreach (var (variable, value) in new[] { ("LS_BASEURL", Home.Origin), ("LS_MARKET", "paper") })
        {
            Home.DropVariables();
            Environment.SetEnvironmentVariable(variable, value);
            foreach (var name in new[] { "ls", real.Id })
            {
                That((await Fails(ErrorCode.BadSetup, home.Client.GetTokenAsync(name))).Message.Contains(variable));
            }
        }
        Environment.SetEnvironmentVariable("BEARERD_HOME", Path.Join(home.Folder, "other"));
        await Fails(ErrorCode.NoDaemon, home.Client.GetStatusAsync());
    }

    public static async Task AKeptHandlerOrWatchUsesNeitherAccount(Home home)
    {
        await Keyless(home);
        using HttpClient kept = home.Client.CreateHttpClient("ls"), unused = home.Client.CreateHttpClient("ls");
        await using var watch = home.Client.WatchAsync("ls").GetAsyncEnumerator();
        await Next(watch);
        That((await kept.SendAsync(HandlerTests.Quote())).IsSuccessStatusCode);
        home.UseNewSandbox();
        That((await Fails(ErrorCode.BadSetup, kept.SendAsync(HandlerTests.Quote()))).Message.Contains("began on"));
        That((await Fails(ErrorCode.BadSetup, Next(watch))).Message.Contains("began on"));
        That((await unused.SendAsync(HandlerTests.Quote())).IsSuccessStatusCode);
        Equal(1, await home.Count("data_calls"));
    }
}

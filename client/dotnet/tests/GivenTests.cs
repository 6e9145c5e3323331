using System.Diagnostics;
using Bearerd;
using static Check;

/// <summary><c>BEARERD_SOCKET</c>: the client needs no program, starts nothing, and outlasts an outage.</summary>
static class GivenTests
{
    private static async Task<T> With<T>(Func<Task<T>> call, params (string Name, string? Value)[] variables)
    {
        var before = variables.Select(it => (it.Name, Environment.GetEnvironmentVariable(it.Name))).ToList();
        foreach (var (name, value) in variables) Environment.SetEnvironmentVariable(name, value);
        try
        {
            return await call();
        }
        finally
        {
            foreach (var (name, value) in before) Environment.SetEnvironmentVariable(name, value);
        }
    }

    public static async Task AGivenEndpointThatIsDownMeansTryLater(Home home)
    {
        var token = await home.Client.GetTokenAsync("ls");
        var (endpoint, link) = ((await home.Client.GetStatusAsync()).Endpoint, Path.Join(home.Folder, "link"));
        using var client = new BearerdClient { Program = "/nowhere" };
        await With(async () =>
        {
            foreach (var call in new Task[] { client.GetTokenAsync("ls"), client.GetStatusAsync(), client.Store("slot").LoadAsync() })
            {
                That((await Fails(ErrorCode.Busy, call)).Message.Contains("BEARERD_SOCKET names; try later"));
            }
            await using var watch = client.WatchAsync("ls", _ => File.CreateSymbolicLink(link, endpoint)).GetAsyncEnumerator();
            Equal(token, await Next(watch));
            Equal(token, await client.PaceAsync("ls", "t1102"));
            Equal(null, await client.Store("slot").LoadAsync());
            That((await Fails(ErrorCode.UnknownAccount, client.GetTokenAsync("ls:other"))).Message.Contains("daemon's side"));
            return token;
        }, ("BEARERD_SOCKET", $" \"{link}\" "));
    }

    public static async Task TheGivenEndpointOfAReadOnlyRunHasAStandInAndNoSlot(Home home)
    {
        string[] arguments = ["run", "--read-only", "--", "sh", "-c", "env | grep -E '^(LS|BEARERD)_'; echo; read line"];
        using var run = Process.Start(new ProcessStartInfo(Home.Binary, arguments) { RedirectStandardInput = true, RedirectStandardOutput = true })!;
        using var input = run.StandardInput;
        List<(string, string?)> variables = [];
        while ((await run.StandardOutput.ReadLineAsync())!.Split('=', 2) is [var name, var value]) variables.Add((name, value));
        That((await With(() => home.Client.GetTokenAsync("ls"), [.. variables])).AccessToken.StartsWith("bearerd-read-only-"));
        That((await Throws<BearerdException>(With(() => home.Client.Store("slot").LoadAsync(), [.. variables]))).Message.Contains("read-only"));
    }

    public static async Task AtAGivenEndpointAWrongVariableIsNamed(Home home)
    {
        var token = await home.Client.GetTokenAsync("ls");
        var endpoint = (await home.Client.GetStatusAsync()).Endpoint;
        using var client = new BearerdClient { Program = "/nowhere" };
        Task<Token> Fetch(params (string, string?)[] variables) =>
            With(() => With(() => client.GetTokenAsync("ls"), variables), ("BEARERD_SOCKET", endpoint));
        (string, string?) key = ("LS_APPKEY", "other"), gateway = ("LS_BASEURL", "http://127.0.0.1:1");
        foreach (var wrong in new[] { key, gateway, ("LS_MARKET", token.Market == "virtual" ? "real" : "paper"), ("BEARERD_SOCKET", "a") })
        {
            That((await Fails(ErrorCode.BadSetup, Fetch(wrong))).Message.StartsWith($"{wrong.Item1} "));
        }
        Equal(token, await Fetch(key, gateway, ("BEARERD_STAND_INS", $"other={token.Id} ")));
    }
}

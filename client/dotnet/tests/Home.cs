using System.Diagnostics;
using System.Text.Json.Nodes;
using Bearerd;

/// <summary>A throwaway home with a sandbox, to which this process's environment points. The benchmark uses it too.</summary>
sealed class Home : IDisposable
{
    private static readonly HttpClient Http = new();
    private readonly List<Process> sandboxes = [];

    public Home()
    {
        DropVariables();
        Environment.SetEnvironmentVariable("BEARERD_HOME", Path.Join(Folder, "home"));
        UseNewSandbox();
    }

    public static string Binary { get; } = Variable("BEARERD_BIN");
    public static string Origin => Variable("LS_BASEURL");
    public string Folder { get; } = Directory.CreateTempSubdirectory().FullName;
    public BearerdClient Client { get; } = new();

    public static string Variable(string name) => Environment.GetEnvironmentVariable(name) ?? throw new Exception($"set {name}");

    public static void DropVariables()
    {
        foreach (var name in Environment.GetEnvironmentVariables().Keys.Cast<string>().Where(name => name.StartsWith("LS_")))
        {
            Environment.SetEnvironmentVariable(name, null);
        }
    }

    public void UseNewSandbox(params string[] flags)
    {
        sandboxes.Add(Start(["sandbox", "--time", "12:00", .. flags]));
        for (var count = 0; count < 4; count++)
        {
            var pair = sandboxes[^1].StandardOutput.ReadLine()!["export ".Length..].Split('=', 2);
            Environment.SetEnvironmentVariable(pair[0], pair[1]);
        }
    }

    /// <summary>Sends the sandbox a signal: <c>STOP</c> makes it an issuer that does not answer, until <c>CONT</c>.</summary>
    public void SignalSandbox(string signal)
    {
        using var kill = Process.Start("sh", ["-c", $"kill -{signal} {sandboxes[^1].Id}"]);
        kill.WaitForExit();
    }

    public async Task<int> Count(string name) => (int)JsonNode.Parse(await Http.GetStringAsync($"{Origin}/stats"))![name]!;

    /// <summary>Issues as another program would, which kills the daemon's token.</summary>
    public async Task Rival() => (await Http.PostAsync($"{Origin}/oauth2/token", new FormUrlEncodedContent([
        new("grant_type", "client_credentials"), new("scope", "oob"),
        new("appkey", Variable("LS_APPKEY")), new("appsecretkey", Variable("LS_APPSECRETKEY")),
    ]))).EnsureSuccessStatusCode();

    public async Task KillDaemon()
    {
        var pid = (await Client.GetStatusAsync()).Pid;
        Process.GetProcessById(pid).Kill();
        try
        {
            while ((await Client.GetStatusAsync()).Pid == pid) await Task.Delay(5);
        }
        catch (BearerdException error) when (error.Code == ErrorCode.NoDaemon)
        {
        }
    }

    public void Dispose()
    {
        Client.Dispose();
        Environment.SetEnvironmentVariable("BEARERD_HOME", Path.Join(Folder, "home"));
        using var stop = Start("stop");
        stop.WaitForExit();
        foreach (var sandbox in sandboxes)
        {
            using (sandbox) sandbox.Kill();
        }
        Directory.Delete(Folder, recursive: true);
    }

    private static Process Start(params string[] arguments) =>
        Process.Start(new ProcessStartInfo(Binary, arguments) { RedirectStandardOutput = true, RedirectStandardError = true })!;
}

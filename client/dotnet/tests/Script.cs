using System.Net.Sockets;
using System.Text;
using System.Text.Json.Nodes;
using Bearerd;

/// <summary>A stand-in for the command and the daemon, which plays the wire examples.</summary>
sealed class Script : IDisposable
{
    public static readonly JsonNode Examples = JsonNode.Parse(File.ReadAllText(Path.Join(AppContext.BaseDirectory, "wire-examples.json")))!;

    private readonly Socket listener = new(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);

    public Script(Home home, double seconds = 30)
    {
        var (endpoint, command) = (Path.Join(home.Folder, "script.sock"), Examples["command"]!.DeepClone());
        listener.Bind(new UnixDomainSocketEndPoint(endpoint));
        listener.Listen();
        command["reply"]!["endpoint"] = endpoint;
        var arguments = string.Join(' ', command["arguments"]!.AsArray());
        var lines = $"""
            case "$*" in
            '{arguments}') echo '{command["reply"]!.ToJsonString()}' ;;
            *) cat <<'END'
            {Examples["bad_credentials"]!["reply"]!.ToJsonString()}
            END
            esac
            """;
        Client = new() { Program = Program(home, lines), Timeout = TimeSpan.FromSeconds(seconds) };
    }

    public BearerdClient Client { get; }

    public static string Program(Home home, string lines)
    {
        var path = Path.Join(home.Folder, Path.GetRandomFileName());
        File.WriteAllText(path, $"#!/bin/sh\n{lines}\n");
        File.SetUnixFileMode(path, UnixFileMode.UserRead | UnixFileMode.UserExecute);
        return path;
    }

    /// <summary>Accepts a connection, checks that it brings these examples' requests, answers them and closes it.</summary>
    public async Task Play(params string[] names)
    {
        using var socket = await listener.AcceptAsync();
        using var requests = new StreamReader(new NetworkStream(socket));
        foreach (var example in names.Select(name => Examples[name]!))
        {
            var request = JsonNode.Parse((await requests.ReadLineAsync())!)!;
            if ((long?)request["waited_ms"] >= 0) request["waited_ms"] = example["request"]!["waited_ms"]?.DeepClone();
            Check.That(JsonNode.DeepEquals(example["request"], request), example.GetPath());
            foreach (var reply in (example["later"]?.AsArray() ?? []).Prepend(example["reply"]))
            {
                await socket.SendAsync(Encoding.UTF8.GetBytes(reply!.ToJsonString() + "\n"));
            }
        }
    }

    /// <summary>Accepts a connection, and sends these bytes whatever is asked.</summary>
    public async Task<Socket> Babble(string text)
    {
        var socket = await listener.AcceptAsync();
        await socket.SendAsync(Encoding.UTF8.GetBytes(text));
        return socket;
    }

    public void Dispose()
    {
        Client.Dispose();
        listener.Dispose();
    }
}

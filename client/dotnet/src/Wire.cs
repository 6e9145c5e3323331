using System.Buffers;
using System.Text.Json;

namespace Bearerd;

/// <summary>Makes a value of a reply line, or throws the failure that it tells of.</summary>
internal delegate T ReplyReader<out T>(ReadOnlyMemory<byte> line);

/// <summary>A request, or what makes it anew for each try.</summary>
internal readonly struct Line(Func<byte[]>? make, byte[]? made = null)
{
    public byte[] Bytes => made ?? make!();

    public static implicit operator Line(byte[] made) => new(null, made);
}

/// <summary>As much of a request as the daemon needs to name it.</summary>
internal sealed record HttpCall(string Method, string Path, Dictionary<string, string> Headers);

/// <summary>Why an API did not run a call, as the daemon reads its response.</summary>
internal enum Rejection { None, RefusedToken, TooFast }

/// <summary>The protocol's lines. It uses no reflection, so trimming an application cannot break it.</summary>
internal static class Wire
{
    /// <summary>A request line. A field whose value is null or false is left out.</summary>
    public static byte[] Request(string op, params (string Name, object? Value)[] fields)
    {
        var line = new ArrayBufferWriter<byte>();
        using (var json = new Utf8JsonWriter(line))
        {
            json.WriteStartObject();
            json.WriteNumber("v", 1);
            json.WriteString("op", op);
            foreach (var (name, value) in fields)
            {
                if (value is true) json.WriteBoolean(name, true);
                if (value is int number) json.WriteNumber(name, number);
                if (value is long time) json.WriteNumber(name, time);
                if (value is string text) json.WriteString(name, text);
                if (value is HttpCall call) Write(json, name, call);
            }
            json.WriteEndObject();
        }
        line.Write("\n"u8);
        return line.WrittenSpan.ToArray();
    }

    public static Token Token(ReadOnlyMemory<byte> line) => Read(line, reply => new Token(
        reply.Text("access_token"), reply.Text("token_type"), Time(reply.GetProperty("expires_at")),
        reply.Text("id"), new Uri(reply.Text("origin")), reply.Optional("market")?.GetString())
    {
        CallHeaders = reply.Optional("call_headers") is null ? null : string.Join(',', reply.List("call_headers", Text)),
        TokenHeader = reply.Optional("token_header")?.GetString(),
    });

    public static long? Number(ReadOnlyMemory<byte> line, string name) => Read(line, reply => reply.Optional(name)?.GetInt64());

    public static string[]? Variables(ReadOnlyMemory<byte> line) =>
        Read(line, reply => reply.Optional("variables") is null ? null : reply.List("variables", Text));

    public static string Endpoint(ReadOnlyMemory<byte> line) => Read(line, reply => reply.Text("endpoint"));

    public static Rejection Verdict(ReadOnlyMemory<byte> line) => Read(line, reply =>
        reply.GetProperty("refused").GetBoolean() ? Rejection.RefusedToken
        : reply.Optional("too_fast")?.GetBoolean() == true ? Rejection.TooFast
        : Rejection.None);

    public static string? Stored(ReadOnlyMemory<byte> line) => Read(line, reply => reply.GetProperty("text").GetString());

    public static bool Done(ReadOnlyMemory<byte> line) => Read(line, _ => true);

    public static Status Status(ReadOnlyMemory<byte> line) => Read(line, reply => new Status(
        reply.Text("version"), reply.GetProperty("pid").GetInt32(), reply.Text("mode"),
        Time(reply.GetProperty("started_at")), reply.Text("program"), reply.Text("endpoint"),
        reply.List("holders", pid => pid.GetInt32()), reply.List("warnings", Text), reply.List("accounts", Account)));

    public static BearerdException Garbled() =>
        new(ErrorCode.NoAnswer, "the daemon's reply cannot be read; run `bearerd restart`");

    private static void Write(Utf8JsonWriter json, string name, HttpCall call)
    {
        json.WriteStartObject(name);
        json.WriteString("method", call.Method);
        json.WriteString("path", call.Path);
        json.WriteStartObject("headers");
        foreach (var (header, value) in call.Headers) json.WriteString(header, value);
        json.WriteEndObject();
        json.WriteEndObject();
    }

    private static T Read<T>(ReadOnlyMemory<byte> line, Func<JsonElement, T> body)
    {
        try
        {
            using var document = JsonDocument.Parse(line);
            var reply = document.RootElement;
            return reply.GetProperty("ok").GetBoolean() ? body(reply) : throw Error(reply.GetProperty("error"));
        }
        catch (Exception error) when (error is not BearerdException)
        {
            // Not kept as the inner exception: a parser's message can quote a token.
            throw Garbled();
        }
    }

    private static AccountStatus Account(JsonElement account) => new(
        account.Text("id"), account.List("names", Text), account.Optional("market")?.GetString(),
        account.Text("origin"), account.Optional("key")?.GetString(), account.Text("state"),
        account.Optional("token")?.GetString(),
        account.Optional("expires_at") is { } expiry ? Time(expiry) : null,
        account.Optional("renews_at") is { } renewal ? Time(renewal) : null,
        account.Count("issuances"), account.Count("fetches"),
        account.Optional("calls") is { } calls ? Calls(calls) : null,
        account.Optional("last_error") is { } error ? Error(error) : null);

    private static Calls Calls(JsonElement calls) =>
        new(calls.Count("granted"), calls.Count("waited"), calls.Count("refused")) { TooFast = calls.Optional("too_fast")?.GetInt64() ?? 0 };

    private static BearerdException Error(JsonElement error)
    {
        var name = error.Text("code").Replace("_", "");
        var code = Enum.TryParse(name, ignoreCase: true, out ErrorCode known) ? known : ErrorCode.Unknown;
        return new(code, error.Text("message"))
        {
            RetryAfter = error.Optional("retry_after") is { } seconds ? TimeSpan.FromSeconds(seconds.GetDouble()) : null,
            IssuerCode = error.Optional("issuer_code")?.GetString(),
        };
    }

    private static DateTimeOffset Time(JsonElement seconds) => DateTimeOffset.FromUnixTimeSeconds(seconds.GetInt64());

    private static string Text(JsonElement text) => text.GetString() ?? throw Garbled();

    private static string Text(this JsonElement parent, string name) => Text(parent.GetProperty(name));

    private static long Count(this JsonElement parent, string name) => parent.GetProperty(name).GetInt64();

    private static JsonElement? Optional(this JsonElement parent, string name) =>
        parent.TryGetProperty(name, out var value) && value.ValueKind != JsonValueKind.Null ? value : null;

    private static T[] List<T>(this JsonElement parent, string name, Func<JsonElement, T> item) =>
        parent.Optional(name)?.EnumerateArray().Select(item).ToArray() ?? [];
}

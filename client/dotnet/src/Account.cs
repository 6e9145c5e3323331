namespace Bearerd;

/// <summary>The account that a name means, for as long as the variables stay as they were.</summary>
internal sealed class Account
{
    private Reply? latest;

    public Account(string id, Snapshot environment)
    {
        Environment = environment;
        Id = id;
        Request = Wire.Request("token", ("account", id));
        Read = ReadToken;
    }

    public string Id { get; }

    public Snapshot Environment { get; }

    /// <summary>The line that fetches its token.</summary>
    public byte[] Request { get; }

    /// <summary>Nearly every reply is the same as the last, and then is not parsed again.</summary>
    public ReplyReader<Token> Read { get; }

    private Token ReadToken(ReadOnlyMemory<byte> line) =>
        (latest is { } known && line.Span.SequenceEqual(known.Line) ? known : latest = new(line.ToArray(), Wire.Token(line))).Token;

    private sealed record Reply(byte[] Line, Token Token);
}

namespace Bearerd;

/// <summary>
/// Keeps a handler or a watch on the account of its first token. Whoever kept that object takes it to be that
/// account's, and may be wrong about which of two is the paper one.
/// </summary>
internal sealed class Pin(string keeper)
{
    private string? id;

    public Token Check(Token token)
    {
        var first = Interlocked.CompareExchange(ref id, token.Id, null) ?? token.Id;
        return token.Id == first ? token : throw new BearerdException(
            ErrorCode.BadSetup,
            $"the environment now means {token.Id}, but this {keeper} began on {first}; make a new one, or set the variables before its first use");
    }
}

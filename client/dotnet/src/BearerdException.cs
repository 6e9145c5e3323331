namespace Bearerd;

/// <summary>What went wrong, for a program to act on.</summary>
public enum ErrorCode
{
    /// <summary>A code from a newer daemon.</summary>
    Unknown,
    /// <summary>The request is not valid.</summary>
    BadRequest,
    /// <summary>The daemon speaks another version of the protocol.</summary>
    UnsupportedVersion,
    /// <summary>The daemon has no keys for that account.</summary>
    UnknownAccount,
    /// <summary>More than one account fits. Ask by id.</summary>
    AmbiguousAccount,
    /// <summary>The issuer refused the key or the secret.</summary>
    BadCredentials,
    /// <summary>The issuer could not be reached, or its reply was of no use.</summary>
    IssuerUnavailable,
    /// <summary>Issuing again now would be too often.</summary>
    RateLimited,
    /// <summary>A person must log in to the MCP server.</summary>
    LoginRequired,
    /// <summary>Stored data cannot be read. It was left as it is.</summary>
    StoreUnreadable,
    /// <summary>The change could not be stored.</summary>
    StoreUnwritable,
    /// <summary>The daemon keeps closing the connection.</summary>
    Busy,
    /// <summary>A variable, a path or a program is not set up as it must be.</summary>
    BadSetup,
    /// <summary>No daemon is listening.</summary>
    NoDaemon,
    /// <summary>The daemon did not answer in time, or not in this protocol.</summary>
    NoAnswer,
    /// <summary>The endpoint belongs to another OS user.</summary>
    WrongUser,
}

/// <summary>A failure, with a message that says what to do. It never holds a key, a secret or a token.</summary>
public sealed class BearerdException : Exception
{
    internal BearerdException(ErrorCode code, string message) : base(message) => Code = code;

    /// <summary>The kind of failure.</summary>
    public ErrorCode Code { get; }

    /// <summary>The time until asking again can give another answer.</summary>
    public TimeSpan? RetryAfter { get; internal init; }

    /// <summary>The issuer's own code, such as <c>IGW00105</c>.</summary>
    public string? IssuerCode { get; internal init; }

    /// <summary>Whether trying later may be all that it takes.</summary>
    public bool IsTransient =>
        Code is ErrorCode.IssuerUnavailable or ErrorCode.RateLimited or ErrorCode.Busy or ErrorCode.NoAnswer;

    /// <summary>Whether running <c>bearerd</c> with this process's environment may cure it.</summary>
    internal bool CommandMayHelp => Code is ErrorCode.NoDaemon or ErrorCode.UnknownAccount or ErrorCode.BadCredentials;
}

namespace Bearerd;

/// <summary>The daemon and its accounts.</summary>
/// <param name="Version">The daemon's release.</param>
/// <param name="Pid">Its process id.</param>
/// <param name="Mode"><c>on_demand</c> or <c>managed</c>.</param>
/// <param name="StartedAt">When it was started.</param>
/// <param name="Program">Its executable.</param>
/// <param name="Endpoint">Its socket or pipe.</param>
/// <param name="Holders">The process ids of its key holders.</param>
/// <param name="Warnings">Trouble that belongs to no one account.</param>
/// <param name="Accounts">Every account that is held or on record.</param>
public sealed record Status(
    string Version, int Pid, string Mode, DateTimeOffset StartedAt, string Program, string Endpoint,
    IReadOnlyList<int> Holders, IReadOnlyList<string> Warnings, IReadOnlyList<AccountStatus> Accounts);

/// <summary>One account.</summary>
/// <param name="Id">Its id.</param>
/// <param name="Names">The names that it goes by.</param>
/// <param name="Market">Its label: <c>real</c> or <c>virtual</c>.</param>
/// <param name="Origin">Where its tokens come from.</param>
/// <param name="Key">The app key, masked.</param>
/// <param name="State">What a caller would meet now, such as <c>ready</c>.</param>
/// <param name="Token">The current token, masked.</param>
/// <param name="ExpiresAt">When the current token stops being served.</param>
/// <param name="RenewsAt">When the daemon will next go to the issuer unasked.</param>
/// <param name="Issuances">Tokens got from the issuer since the daemon started.</param>
/// <param name="Fetches">Tokens handed to callers since the daemon started.</param>
/// <param name="Calls">Its use of the shared call budget, if any.</param>
/// <param name="LastError">The latest failure that still matters.</param>
public sealed record AccountStatus(
    string Id, IReadOnlyList<string> Names, string? Market, string Origin, string? Key, string State, string? Token,
    DateTimeOffset? ExpiresAt, DateTimeOffset? RenewsAt, long Issuances, long Fetches, Calls? Calls,
    BearerdException? LastError);

/// <summary>Turns that were asked for since the daemon started.</summary>
/// <param name="Granted">Those that were granted.</param>
/// <param name="Waited">Those of them that had to wait.</param>
/// <param name="Refused">Those that did not come in time.</param>
public sealed record Calls(long Granted, long Waited, long Refused)
{
    /// <summary>Calls that the issuer refused as too fast, as far as the daemon was told.</summary>
    public long TooFast { get; init; }
}

using System.Net.Http.Headers;

namespace Bearerd;

/// <summary>A working token. Ask again for each use, since another may replace it at any time.</summary>
/// <param name="AccessToken">The token's text.</param>
/// <param name="TokenType">Always <c>Bearer</c>.</param>
/// <param name="ExpiresAt">When it stops being served, on this machine's clock.</param>
/// <param name="Id">The id of the account that it belongs to.</param>
/// <param name="Origin">The API that it is for.</param>
/// <param name="Market">The account's label: <c>real</c> or <c>virtual</c>.</param>
public sealed record Token(
    string AccessToken, string TokenType, DateTimeOffset ExpiresAt, string Id, Uri Origin, string? Market)
{
    /// <summary>The headers by which the issuer names a call, or null if calls are not paced. One text, so that equal tokens compare equal.</summary>
    internal string? CallHeaders { get; init; }

    /// <summary>The header that takes the bare token, if the server wants no <c>Authorization: Bearer</c>.</summary>
    public string? TokenHeader { get; init; }

    /// <summary>The value of an <c>Authorization</c> header.</summary>
    public AuthenticationHeaderValue ToHeader() => new(TokenType, AccessToken);

    /// <summary>Describes the token without its text.</summary>
    public override string ToString() => $"Token {{ Id = {Id}, ExpiresAt = {ExpiresAt:u} }}";
}

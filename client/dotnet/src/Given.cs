using System.Security.Cryptography;
using System.Text;
using System.Text.RegularExpressions;

namespace Bearerd;

/// <summary>What differs at the endpoint that <c>BEARERD_SOCKET</c> names, where no program is run.</summary>
internal static class Given
{
    public const string Variable = "BEARERD_SOCKET";

    /// <summary>How long a request outlasts an endpoint that is down, as one is while its daemon is replaced.</summary>
    public static readonly TimeSpan OutagePatience = TimeSpan.FromSeconds(1);

    /// <summary>Within this, the daemon's clock is taken to be ours.</summary>
    private const int ClockToleranceSeconds = 2;

    private const string Key = "APP_?KEY|CLIENT_ID", BaseUrl = "BASE_?URL";
    private static readonly string[] RealWords = ["real", "prod", "production", "live"];
    private static readonly string[] VirtualWords = ["virtual", "paper", "mock", "sandbox", "test"];

    /// <summary>The variable's value, right or wrong, or null if it has none.</summary>
    public static string? Endpoint(Snapshot environment) =>
        Tidy(environment.Variables.GetValueOrDefault(Variable)) is { Length: > 0 } endpoint ? endpoint : null;

    public static void CheckEndpoint(string endpoint)
    {
        var flaw = OperatingSystem.IsWindows()
            ? endpoint.StartsWith(Transport.PipePrefix, StringComparison.OrdinalIgnoreCase) ? null : $"must be a pipe's name, as in {Transport.PipePrefix}NAME"
            : !Path.IsPathFullyQualified(endpoint) ? "must be an absolute path (`~` and variables are not expanded)"
            : Directory.Exists(endpoint) ? "names a folder; set it to the socket itself"
            : null;
        if (flaw is not null) throw new BearerdException(ErrorCode.BadSetup, $"{Variable} {flaw}");
    }

    /// <summary>The token of a line, with its end on this machine's clock.</summary>
    /// <remarks>Counted from the line's arrival, a sleep since it was asked for would lengthen its life.</remarks>
    public static Token OnOwnClock(Token token, ReadOnlyMemory<byte> line, DateTimeOffset asked)
    {
        if (Wire.Number(line, "expires_in") is not { } left) return token;
        var own = asked.ToUnixTimeSeconds() + left;
        var isOff = Math.Abs(own - token.ExpiresAt.ToUnixTimeSeconds()) > ClockToleranceSeconds;
        return isOff ? token with { ExpiresAt = DateTimeOffset.FromUnixTimeSeconds(own) } : token;
    }

    /// <summary><paramref name="error"/>, with a remedy that works from this side of the endpoint.</summary>
    public static BearerdException Explain(string endpoint, BearerdException error)
    {
        var place = $"{endpoint}, which {Variable} names";
        return error.Code switch
        {
            ErrorCode.NoDaemon or ErrorCode.Busy => Later(ErrorCode.Busy),
            ErrorCode.NoAnswer => Later(ErrorCode.NoAnswer),
            ErrorCode.WrongUser => Reworded($"{place}, is another user's; {Transport.RunAsOwner}"),
            ErrorCode.UnknownAccount or ErrorCode.BadCredentials => Reworded($"{error.Message} (on the daemon's side of {Variable})"),
            _ => Reworded(error.Message),
        };

        BearerdException Reworded(string message) => new(error.Code, message) { RetryAfter = error.RetryAfter, IssuerCode = error.IssuerCode };

        BearerdException Later(ErrorCode code) =>
            new(code, $"no daemon answers at {place}; try later, or check the daemon and whatever forwards its socket") { RetryAfter = OutagePatience };
    }

    /// <summary>What to ask the daemon for. A stand-in key means its own account.</summary>
    public static string Resolve(Snapshot environment, string account)
    {
        if (IsId(account)) return Tidy(account);
        var name = Tidy(account).ToLowerInvariant();
        var keys = Settings(environment, name, Key).Select(setting => setting.Value);
        return StandIns(environment).FirstOrDefault(pair => keys.Contains(pair.Key)).Id ?? name;
    }

    /// <summary>
    /// Fails unless <paramref name="token"/> fits the key, market and base URL that are set for the name
    /// <paramref name="account"/>. The daemon's account of that name may be a real one where the caller means paper.
    /// </summary>
    public static void Check(Snapshot environment, string account, Token token)
    {
        if (IsId(account)) return;
        var (name, issuer, origin) = (Tidy(account), token.Id.Split('@')[0], token.Origin.GetLeftPart(UriPartial.Authority));
        var wrapped = StandIns(environment).Where(pair => pair.Id == token.Id).Select(pair => pair.Key).ToList();
        var words = token.Market == "virtual" ? VirtualWords : RealWords;
        var urls = Settings(environment, name, BaseUrl) is { Count: > 0 } own ? own : Settings(environment, issuer, BaseUrl);
        var misfit = Settings(environment, name, Key).Where(key => !wrapped.Contains(key.Value) && IdOf(key.Value) != token.Id)
            .Concat(Settings(environment, name, "MARKET").Where(market => !words.Contains(market.Value.ToLowerInvariant())))
            // `run` points the base URL at its gateway.
            .Concat(urls.Where(url => wrapped.Count == 0 && !$"{url.Value}/".StartsWith($"{origin}/", StringComparison.OrdinalIgnoreCase)))
            .FirstOrDefault().Name;
        if (misfit is null) return;
        throw new BearerdException(
            ErrorCode.BadSetup, $"{misfit} is not known to fit {token.Id}, the daemon's account of that name; correct or unset {misfit}, or ask by id");

        string IdOf(string key) =>
            $"{issuer}@{Convert.ToHexString(SHA256.HashData(Encoding.UTF8.GetBytes($"{issuer}\0{origin}\0{key}")), 0, 8).ToLowerInvariant()}";
    }

    /// <summary>The variables of an account that have a role, as <c>ACME_MARKET_B</c> is of <c>acme:b</c>.</summary>
    private static List<(string Name, string Value)> Settings(Snapshot environment, string name, string role)
    {
        var parts = name.Split(':', 2);
        var suffix = parts.Length > 1 ? Regex.Escape($"_{parts[1]}") : "";
        // The variables' first word may be longer than the issuer's name.
        var pattern = new Regex(
            $"^{Regex.Escape(parts[0].Replace('-', '_'))}[A-Z]*_({role}){suffix}$", RegexOptions.IgnoreCase | RegexOptions.CultureInvariant);
        return [.. environment.Variables.Where(it => pattern.IsMatch(it.Key)).Select(it => (it.Key, Tidy(it.Value))).Where(it => it.Item2 != "")];
    }

    private static IEnumerable<(string Key, string Id)> StandIns(Snapshot environment) =>
        Regex.Matches(environment.Variables.GetValueOrDefault("BEARERD_STAND_INS") ?? "", @"(\S*?)=(\S+)")
            .Select(pair => (pair.Groups[1].Value, pair.Groups[2].Value));

    private static bool IsId(string account) => account.Contains('@') || account.Contains('/');

    private static string Tidy(string? value) => (value ?? "").TrimStart('\uFEFF').Trim() switch
    {
        (['"', .., '"'] or ['\'', .., '\''] or ['“', .., '”'] or ['‘', .., '’']) and var quoted => quoted[1..^1].Trim(),
        var bare => bare,
    };
}

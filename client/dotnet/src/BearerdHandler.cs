using System.Net.Http.Json;

namespace Bearerd;

/// <summary>
/// Waits for each request's turn in the call budget, and adds the account's token. If the API refuses the token, it
/// reports that and sends the request once more. A call that the broker refuses as too fast takes a new turn, unless it
/// is an order. It sends nothing else again: a time-out or a plain 500 may be an order that went through. It keeps to
/// the account of its first request.
/// </summary>
/// <param name="account">A name such as <c>ls</c>, an id or an MCP server's URL.</param>
/// <param name="client">By default <see cref="BearerdClient.Shared"/>.</param>
public sealed class BearerdHandler(string account, BearerdClient? client = null) : DelegatingHandler
{
    /// <summary>The daemon acts on a report at once, but its reply comes only with the next token.</summary>
    private static readonly TimeSpan ReportPatience = TimeSpan.FromMilliseconds(250);

    private readonly BearerdClient bearerd = client ?? BearerdClient.Shared;
    private readonly Pin pin = new("handler");

    /// <summary>As a <see cref="HttpClient.BaseAddress"/>, it stands for the token's origin, which is not known until there is a token.</summary>
    public static Uri AccountOrigin { get; } = new("https://account.bearerd.invalid/");

    /// <summary>Origins that may get the token beside its own.</summary>
    public IReadOnlyCollection<Uri> AllowedOrigins { get; init; } = [];

    /// <inheritdoc/>
    protected override HttpResponseMessage Send(HttpRequestMessage request, CancellationToken cancellationToken) =>
        SendAsync(request, cancellationToken).GetAwaiter().GetResult();

    /// <inheritdoc/>
    protected override async Task<HttpResponseMessage> SendAsync(HttpRequestMessage request, CancellationToken cancellationToken)
    {
        var time = new CallTime();
        var token = pin.Check(await bearerd.GetTokenAsync(account, cancellationToken).ConfigureAwait(false));
        var url = request.RequestUri = Destination(request.RequestUri, token);
        // A resend keeps `time`, so the daemon gives no turn once the call's time is over.
        token = await InTurnAsync(token, request, time, cancellationToken).ConfigureAwait(false);
        for (var wasRefused = false; ;)
        {
            var response = await SendWithAsync(token, request, cancellationToken).ConfigureAwait(false);
            try
            {
                // An inner handler that follows a redirect drops the token, and by then the call may have run.
                if (!ReferenceEquals(request.RequestUri, url)) return response;
                var body = await BodyToJudgeAsync(response, cancellationToken).ConfigureAwait(false);
                var verdict = JudgeAndReportAsync(token, (int)response.StatusCode, body);
                var rejection = await verdict.WaitAsync(cancellationToken).ConfigureAwait(false);
                if (!CanReplay(request.Content)) return response;
                if (rejection == Rejection.RefusedToken && !wasRefused)
                {
                    wasRefused = true;
                    // A paced call gets the new token with its turn.
                    if (token.CallHeaders is null) token = await bearerd.GetTokenAsync(token.Id, cancellationToken).ConfigureAwait(false);
                    token = await InTurnAsync(token, request, time, cancellationToken).ConfigureAwait(false);
                }
                else if (rejection == Rejection.TooFast && token.CallHeaders is not null)
                {
                    try
                    {
                        token = await InTurnAsync(token, request, time, cancellationToken, afterTooFast: true).ConfigureAwait(false);
                    }
                    catch (BearerdException)
                    {
                        // The daemon gives no such turn to an order, or once the call's time is over.
                        return response;
                    }
                }
                else
                {
                    return response;
                }
            }
            catch
            {
                response.Dispose();
                throw;
            }
            response.Dispose();
        }
    }

    private Task<Token> InTurnAsync(
        Token token, HttpRequestMessage request, CallTime time, CancellationToken cancel, bool afterTooFast = false)
    {
        if (token.CallHeaders is null) return Task.FromResult(token);
        // The query and the other headers may hold a secret. .NET sends a content's headers like the request's own.
        var headers = new Dictionary<string, string>();
        foreach (var name in token.CallHeaders.Split(',', StringSplitOptions.RemoveEmptyEntries))
        {
            if (request.Headers.NonValidated.TryGetValues(name, out var values)
                || (request.Content is { } content && content.Headers.NonValidated.TryGetValues(name, out values)))
            {
                headers[name] = values.ToString();
            }
        }
        var call = new HttpCall(request.Method.Method.ToUpperInvariant(), request.RequestUri!.AbsolutePath, headers);
        return bearerd.TurnAsync(token.Id, "", call, time, cancel, afterTooFast);
    }

    private async Task<HttpResponseMessage> SendWithAsync(Token token, HttpRequestMessage request, CancellationToken cancel)
    {
        // The turn may have come just as the caller gave up.
        cancel.ThrowIfCancellationRequested();
        // On a redirect, .NET drops Authorization but not a server's own header.
        if (token.TokenHeader is not null && FollowsRedirects(InnerHandler))
        {
            throw new BearerdException(
                ErrorCode.BadSetup, $"a redirect could take {token.TokenHeader} to another origin; set AllowAutoRedirect to false");
        }
        var name = token.TokenHeader ?? "Authorization";
        request.Headers.Remove(name);
        if (token.TokenHeader is null) request.Headers.Authorization = token.ToHeader();
        else request.Headers.TryAddWithoutValidation(name, token.AccessToken);
        try
        {
            return await base.SendAsync(request, cancel).ConfigureAwait(false);
        }
        finally
        {
            // The response refers to the request, and people log both.
            request.Headers.Remove(name);
        }
    }

    /// <summary>The body, if it is of a kind and a length that a refusal may have.</summary>
    private static async Task<ReadOnlyMemory<byte>> BodyToJudgeAsync(HttpResponseMessage response, CancellationToken cancel)
    {
        var status = (int)response.StatusCode;
        var type = response.Content.Headers.ContentType?.MediaType?.ToLowerInvariant() ?? "";
        var isJson = type == "application/json" || type.EndsWith("+json", StringComparison.Ordinal);
        var mayTell = isJson || (status >= 400 && type != "text/event-stream");
        return mayTell ? await PrefixedStream.ShortBodyAsync(response, BearerdClient.LongestRefusal, cancel).ConfigureAwait(false) : default;
    }

    /// <summary>It cannot be cancelled: a caller that gives up must not leave a dead token in service.</summary>
    private async Task<Rejection> JudgeAndReportAsync(Token token, int status, ReadOnlyMemory<byte> body)
    {
        if (status < 400 && body.IsEmpty) return Rejection.None;
        try
        {
            var rejection = await bearerd.JudgeAsync(token, status, body, default).ConfigureAwait(false);
            if (rejection != Rejection.RefusedToken) return rejection;
        }
        catch (BearerdException)
        {
            // The call may have run, so its response must reach the caller whatever ails the daemon.
            return Rejection.None;
        }
        await Task.WhenAny(ReportAsync(token), Task.Delay(ReportPatience)).ConfigureAwait(false);
        return Rejection.RefusedToken;
    }

    // Whoever next needs a token meets any failure to replace this one.
    private async Task ReportAsync(Token token) =>
        await ((Task)bearerd.RefusedAsync(token)).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);

    private Uri Destination(Uri? url, Token token)
    {
        if (url is not { IsAbsoluteUri: true }) url = new Uri(AccountOrigin, url?.OriginalString);
        if (Origin(url) == Origin(AccountOrigin)) return new Uri(Origin(token.Origin) + url.PathAndQuery);
        if (AllowedOrigins.Append(token.Origin).Any(allowed => Origin(allowed) == Origin(url))) return url;
        throw new BearerdException(
            ErrorCode.BadRequest,
            $"the token is for {Origin(token.Origin)}, not {Origin(url)}; use a relative URL, or add it to {nameof(AllowedOrigins)}");
    }

    private static bool FollowsRedirects(HttpMessageHandler? handler) => handler is DelegatingHandler outer
        ? FollowsRedirects(outer.InnerHandler)
        : handler is SocketsHttpHandler { AllowAutoRedirect: true } or HttpClientHandler { AllowAutoRedirect: true };

    private static string Origin(Uri url) => url.GetComponents(UriComponents.SchemeAndServer, UriFormat.UriEscaped);

    private static bool CanReplay(HttpContent? content) => content switch
    {
        null or ByteArrayContent or ReadOnlyMemoryContent or JsonContent => true,
        MultipartContent parts => parts.All(CanReplay),
        _ => false,
    };
}

using System.IO.Pipes;
using System.Net;
using System.Net.Http.Json;
using System.Text;
using Bearerd;
using static Check;

/// <summary>The handler against the sandbox, and against scripted responses.</summary>
static class HandlerTests
{
    private const string Refusal = """{"rsp_cd":"IGW00121"}""";

    internal static HttpRequestMessage Quote(HttpContent? body = null) => new(HttpMethod.Post, "/stock/market-data")
    {
        Content = body ?? JsonContent.Create(new { t1102InBlock = new { shcode = "005930" } }),
        Headers = { { "tr_cd", "t1102" } },
    };

    private static HttpResponseMessage Reply(int status, string body) => Reply(status, new MemoryStream(Encoding.UTF8.GetBytes(body)));

    private static HttpResponseMessage Reply(int status, Stream body, string type = "application/json") =>
        new((HttpStatusCode)status) { Content = new StreamContent(body) { Headers = { ContentType = new(type) } } };

    public static async Task AQuoteSurvivesARivalAndACrash(Home home)
    {
        using var http = home.Client.CreateHttpClient("ls");
        var first = await http.SendAsync(Quote());
        That((await first.Content.ReadAsStringAsync()).Contains("71000"));
        That(!first.RequestMessage!.ToString().Contains("Bearer"));
        await home.Rival();
        await home.KillDaemon();
        var responses = await Task.WhenAll(Enumerable.Range(0, 10).Select(_ => http.SendAsync(Quote())));
        That(responses.All(response => response.IsSuccessStatusCode));
        Equal(3, await home.Count("issuances"));
        await home.Rival();
        That(http.Send(Quote()).IsSuccessStatusCode);
    }

    public static async Task FortyCallsAndAResendStayWithinTheLimit(Home home)
    {
        home.UseNewSandbox("--limits");
        using var http = home.Client.CreateHttpClient("ls");
        var responses = await Task.WhenAll(Enumerable.Range(0, 40).Select(_ => http.SendAsync(Quote())));
        That(responses.All(response => response.IsSuccessStatusCode));
        await home.Rival();
        That((await http.SendAsync(Quote())).IsSuccessStatusCode);
        // A delay after a turn can still make a call too fast, and that one takes another turn.
        var (tooFast, calls) = (await home.Count("too_fast"), (await home.Client.GetStatusAsync()).Accounts[0].Calls!);
        Equal((42L + tooFast, (long)tooFast, true), (calls.Granted, calls.TooFast, calls.Waited > 0));
    }

    public static async Task ACallThatCameTooFastIsSentAgainUnlessItIsAnOrder(Home home)
    {
        const string tooFast = """{"rsp_cd":"IGW00201"}""";
        var bodies = new Queue<string>([tooFast, Refusal, tooFast, "done", tooFast]);
        var api = new Api(home, _ => Reply(500, bodies.Dequeue()));
        Equal("done", await (await api.Http.SendAsync(Quote())).Content.ReadAsStringAsync());
        var order = await api.Http.SendAsync(new(HttpMethod.Post, "/stock/order") { Headers = { { "tr_cd", "CSPAT00601" } } });
        Equal((tooFast, 5), (await order.Content.ReadAsStringAsync(), api.Seen.Count));
    }

    public static async Task ACallThatTimesOutInTheQueueIsNeverSent(Home home)
    {
        await home.Client.GetTokenAsync("ls");
        File.WriteAllText(Path.Join(Home.Variable("BEARERD_HOME"), "config.toml"), "[limits.ls]\nt1102 = 0.25");
        using HttpClient http = home.Client.CreateHttpClient("ls"), hasty = home.Client.CreateHttpClient("ls");
        hasty.Timeout = TimeSpan.FromMilliseconds(100);
        await http.SendAsync(Quote());
        await Throws<OperationCanceledException>(hasty.SendAsync(Quote()));
        await http.SendAsync(Quote());
        Equal(2, await home.Count("data_calls"));
    }

    public static async Task TheDaemonIsShownNoQueryAndOnlyTheListedHeaders(Home home)
    {
        using var script = new Script(home);
        var played = script.Play("pace_request", "unknown_fields");
        using var http = new HttpClient(new BearerdHandler("ls", script.Client) { InnerHandler = new Api(home, _ => Reply(204, "")) });
        foreach (var _ in new[] { "paced", "with no call_headers, not paced" })
        {
            var url = new Uri(BearerdHandler.AccountOrigin, "/stock/market-data?key=hidden");
            await http.SendAsync(new(HttpMethod.Post, url) { Headers = { { "TR_CD", "t1102" }, { "appsecret", "hidden" } } });
        }
        await played;
    }

    public static async Task OnlyARefusalIsSentAgainAndOnlyOnce(Home home)
    {
        foreach (var (status, body, sends) in new[] { (500, "{}", 1), (401, "", 1), (200, """{"rsp_cd":"00000"}""", 1), (200, Refusal, 2) })
        {
            var api = new Api(home, _ => Reply(status, body));
            Equal(body, await (await api.Http.SendAsync(Quote())).Content.ReadAsStringAsync());
            Equal((sends, sends), (api.Seen.Count, api.Seen.Distinct().Count()));
        }
        var broken = new Api(home, _ => throw new HttpRequestException("reset"));
        await Throws<HttpRequestException>(broken.Http.SendAsync(Quote()));
        Equal(1, broken.Seen.Count);
    }

    public static async Task AStreamedRequestIsReportedButNotSentAgain(Home home)
    {
        var api = new Api(home, _ => Reply(500, Refusal));
        var response = await api.Http.SendAsync(Quote(new StreamContent(new MemoryStream([1]))));
        await home.Client.GetTokenAsync("ls");
        Equal((Refusal, 1, 2), (await response.Content.ReadAsStringAsync(), api.Seen.Count, await home.Count("issuances")));
    }

    public static async Task AnOrderIsNotSentAgainAfterItsTime(Home home)
    {
        await home.Client.GetTokenAsync("ls");
        Action slowIssuer = () => home.SignalSandbox("STOP"), lateRefusal = () => Thread.Sleep(5100);
        foreach (var delay in new[] { slowIssuer, lateRefusal })
        {
            var api = new Api(home, _ =>
            {
                delay();
                return Reply(500, Refusal);
            });
            await Fails(ErrorCode.RateLimited, api.Http.SendAsync(new(HttpMethod.Post, "/stock/order") { Headers = { { "tr_cd", "CSPAT00601" } } }));
            home.SignalSandbox("CONT");
            That(api.Seen.Single().Token != (await home.Client.GetTokenAsync("ls")).AccessToken);
        }
    }

    public static async Task ASecondRefusalIsReportedWithoutWaitingForTheIssuer(Home home)
    {
        var sends = 0;
        var api = new Api(home, _ =>
        {
            if (++sends == 2) home.SignalSandbox("STOP");
            return Reply(500, Refusal);
        });
        Equal(Refusal, await (await api.Http.SendAsync(Quote())).Content.ReadAsStringAsync());
        home.SignalSandbox("CONT");
        That(api.Seen[1].Token != (await home.Client.GetTokenAsync("ls")).AccessToken);
        Equal((2, 3), (sends, await home.Count("issuances")));
    }

    public static async Task LongAndEndlessBodiesAreNotWaitedFor(Home home)
    {
        foreach (var (status, type, early) in new[] { (200, "application/json", 5000), (500, "text/html", 5000), (200, "text/event-stream", 0) })
        {
            var writer = new AnonymousPipeServerStream();
            var api = new Api(home, _ => Reply(status, new AnonymousPipeClientStream(PipeDirection.In, writer.ClientSafePipeHandle), type));
            writer.Write(Encoding.UTF8.GetBytes(new string('a', early)));
            using var response = await api.Http.SendAsync(Quote(), HttpCompletionOption.ResponseHeadersRead);
            writer.Write("end"u8);
            writer.Dispose();
            Equal(new string('a', early) + "end", await response.Content.ReadAsStringAsync());
            Equal(type, response.Content.Headers.ContentType?.MediaType);
        }
    }

    public static async Task TheTokenGoesToItsOwnOriginOnly(Home home)
    {
        var api = new Api(home, _ => Reply(204, ""), new Uri("http://allowed.invalid"));
        foreach (var url in new[] { "http://other.invalid/", "//other.invalid/", $"{Home.Origin}@other.invalid/", "https://allowed.invalid/" })
        {
            await Fails(ErrorCode.BadRequest, api.Http.GetAsync(url));
        }
        foreach (var url in new[] { "a?b=%20", "/.//other.invalid/", $"{Home.Origin}/c", "http://allowed.invalid/d" }) await api.Http.GetAsync(url);
        Equal(
            $"{Home.Origin}/a?b=%20 {Home.Origin}//other.invalid/ {Home.Origin}/c http://allowed.invalid/d",
            string.Join(' ', api.Seen.Select(seen => seen.Url)));
    }

    public static async Task TheAnswerAfterARedirectIsNoRefusal(Home home)
    {
        var api = new Api(home, request =>
        {
            request.RequestUri = new Uri("http://other.invalid/");
            return Reply(500, Refusal);
        });
        await api.Http.SendAsync(Quote());
        Equal((1, 1), (api.Seen.Count, await home.Count("issuances")));
    }

    /// <summary>Answers in the network's place.</summary>
    private sealed class Api(Home home, Func<HttpRequestMessage, HttpResponseMessage> answer, params Uri[] allowed) : HttpMessageHandler
    {
        public List<(string Url, string? Token)> Seen { get; } = [];

        public HttpClient Http => new(new BearerdHandler("ls", home.Client) { InnerHandler = this, AllowedOrigins = allowed })
        {
            BaseAddress = BearerdHandler.AccountOrigin,
        };

        protected override Task<HttpResponseMessage> SendAsync(HttpRequestMessage request, CancellationToken cancel)
        {
            Seen.Add((request.RequestUri!.AbsoluteUri, request.Headers.Authorization?.Parameter));
            return Task.FromResult(answer(request));
        }
    }
}

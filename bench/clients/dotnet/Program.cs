// A warm GetTokenAsync beside a bare socket round trip to the same daemon. `bench/run clients` runs it, and pins it to one core.

using System.Diagnostics;
using System.Net.Sockets;
using System.Text;

const int WarmUpRounds = 100, Rounds = 101, Calls = 500;

using var home = new Home();
var token = await home.Client.GetTokenAsync("ls");
using var socket = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);
await socket.ConnectAsync(new UnixDomainSocketEndPoint((await home.Client.GetStatusAsync()).Endpoint));
var request = Encoding.UTF8.GetBytes($$"""{"v":1,"op":"token","account":"{{token.Id}}"}""" + "\n");
var buffer = new byte[4096];
await socket.SendAsync(request);
var reply = buffer[..await socket.ReceiveAsync(buffer)];
Require(Encoding.UTF8.GetString(reply).Contains(token.AccessToken));
// The seconds left, with which a reply ends, change.
var fixedPart = reply[..Array.LastIndexOf(reply, (byte)':')];

var rounds = new List<(double Bare, double Client)>();
for (var round = -WarmUpRounds; round < Rounds; round++)
{
    var bareFirst = round % 2 == 0;
    var (first, second) = (await Time(bareFirst), await Time(!bareFirst));
    if (round >= 0) rounds.Add(bareFirst ? (first, second) : (second, first));
}
var ratio = Median(rounds.Select(round => round.Client / round.Bare));
Console.WriteLine(
    $"bare {Median(rounds.Select(round => round.Bare)):F1} µs, GetTokenAsync {Median(rounds.Select(round => round.Client)):F1} µs, "
    + $"ratio {ratio:F2}");

async Task<double> Time(bool bare)
{
    var times = new double[Calls];
    for (var call = 0; call < Calls; call++)
    {
        var began = Stopwatch.GetTimestamp();
        if (bare)
        {
            await socket.SendAsync(request.AsMemory());
            var count = await socket.ReceiveAsync(buffer.AsMemory());
            Require(buffer.AsSpan(0, count).StartsWith(fixedPart));
        }
        else
        {
            Require((await home.Client.GetTokenAsync("ls")).AccessToken == token.AccessToken);
        }
        times[call] = Stopwatch.GetElapsedTime(began).TotalMicroseconds;
    }
    return Median(times);
}

static double Median(IEnumerable<double> values) => values.Order().ElementAt(values.Count() / 2);

static void Require(bool isRight)
{
    if (!isRight) throw new Exception("a reply was wrong");
}

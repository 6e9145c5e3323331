// Prints a quote from LS with HttpClient.

using System.Net.Http.Json;
using System.Text.Json;

using var http = new HttpClient { BaseAddress = new("https://openapi.ls-sec.co.kr:8080") };
var grant = await http.PostAsync("/oauth2/token", new FormUrlEncodedContent(new Dictionary<string, string?>
{
    ["grant_type"] = "client_credentials",
    ["scope"] = "oob",
    ["appkey"] = Environment.GetEnvironmentVariable("LS_APPKEY"),
    ["appsecretkey"] = Environment.GetEnvironmentVariable("LS_APPSECRETKEY"),
}));
var token = (await grant.Content.ReadFromJsonAsync<JsonElement>()).GetProperty("access_token");

http.DefaultRequestHeaders.Authorization = new("Bearer", token.GetString());
http.DefaultRequestHeaders.Add("tr_cd", "t1102");
var quote = await http.PostAsJsonAsync("/stock/market-data", new { t1102InBlock = new { shcode = "005930" } });
Console.WriteLine(await quote.Content.ReadAsStringAsync());

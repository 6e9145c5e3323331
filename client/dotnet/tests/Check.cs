using System.Runtime.CompilerServices;
using Bearerd;

/// <summary>The assertions.</summary>
static class Check
{
    public static void That(bool condition, [CallerArgumentExpression(nameof(condition))] string text = "")
    {
        if (!condition) throw new Exception($"not so: {text}");
    }

    public static void Equal<T>(T expected, T actual) =>
        That(EqualityComparer<T>.Default.Equals(expected, actual), $"{actual} is {expected}");

    public static async Task<T> Throws<T>(Task call) where T : Exception
    {
        try
        {
            await call;
        }
        catch (T error)
        {
            return error;
        }
        throw new Exception($"no {typeof(T).Name} was thrown");
    }

    public static async Task<BearerdException> Fails(ErrorCode code, Task call)
    {
        var error = await Throws<BearerdException>(call);
        That(error.Code == code, $"{error.Code} ({error.Message}) is {code}");
        return error;
    }

    public static async Task<Token> Next(IAsyncEnumerator<Token> watch)
    {
        That(await watch.MoveNextAsync());
        return watch.Current;
    }
}

/// <summary>Ends a test that cannot run here.</summary>
sealed class SkippedException(string reason) : Exception(reason);

using System.Text;

namespace Bearerd;

/// <summary>Keeps one opaque text, and never looks into it.</summary>
public interface ICredentialStore
{
    /// <summary>The text, or null if there is none.</summary>
    Task<string?> LoadAsync(CancellationToken cancel = default);

    /// <summary>Replaces the text. Null clears it.</summary>
    Task SaveAsync(string? text, CancellationToken cancel = default);
}

/// <summary>
/// A named slot of up to 128 KiB that all of this user's programs can reach. The daemon is started if need
/// be. Sharing a slot does not keep two programs from racing a refresh; asking the daemon for the token does.
/// </summary>
public sealed class SlotStore : ICredentialStore
{
    private const int MaxBytes = 128 << 10;
    private static readonly UTF8Encoding Strict = new(encoderShouldEmitUTF8Identifier: false, throwOnInvalidBytes: true);

    private readonly BearerdClient client;
    private readonly string name;
    private readonly object turn = new();
    private Task latest = Task.CompletedTask;

    internal SlotStore(BearerdClient client, string name) => (this.client, this.name) = (client, Checked(name));

    /// <inheritdoc/>
    public Task<string?> LoadAsync(CancellationToken cancel = default) =>
        InTurn(Wire.Request("store_load", ("name", name)), Wire.Stored, cancel);

    /// <inheritdoc/>
    public async Task SaveAsync(string? text, CancellationToken cancel = default)
    {
        var request = text is null
            ? Wire.Request("store_clear", ("name", name))
            : Wire.Request("store_save", ("name", name), ("text", Checked(text)));
        await InTurn(request, Wire.Done, cancel).ConfigureAwait(false);
    }

    // Calls take effect in the order they were made, so one that was sent runs on though its caller cancels.
    private Task<T> InTurn<T>(byte[] request, ReplyReader<T> read, CancellationToken cancel)
    {
        lock (turn)
        {
            var call = AfterAsync(latest);
            latest = call;
            return call.WaitAsync(cancel);
        }

        async Task<T> AfterAsync(Task earlier)
        {
            await earlier.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
            cancel.ThrowIfCancellationRequested();
            return await client.CallAsync(request, read, StartAsync, CancellationToken.None).ConfigureAwait(false);
        }
    }

    // Unlike `start`, this does not fail over a mistake in a broker's variables.
    private async Task StartAsync()
    {
        if (client.Pool.IsGiven) return;
        Wire.Done(await client.RunAsync(["store", "load", "--json", "--", name], null, default).ConfigureAwait(false));
        await client.GetStatusAsync().ConfigureAwait(false);
    }

    private static string Checked(string text)
    {
        try
        {
            if (Strict.GetByteCount(text) <= MaxBytes) return text;
            throw new BearerdException(ErrorCode.BadRequest, "a slot holds at most 128 KiB; store less, or use a file");
        }
        catch (EncoderFallbackException)
        {
            throw new BearerdException(ErrorCode.BadRequest, "the text has half a surrogate pair; encode binary data as Base64");
        }
    }
}

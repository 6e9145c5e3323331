namespace Bearerd;

/// <summary>A body whose beginning has been looked at: that beginning, and then the rest as it arrives.</summary>
internal sealed class PrefixedStream(ReadOnlyMemory<byte> head, Stream rest, HttpContent owner) : Stream
{
    public override bool CanRead => true;
    public override bool CanSeek => false;
    public override bool CanWrite => false;
    public override long Length => throw new NotSupportedException();
    public override long Position { get => throw new NotSupportedException(); set => throw new NotSupportedException(); }

    /// <summary>The body, or nothing if it is longer than <paramref name="limit"/>. The response still has all of it.</summary>
    public static async Task<ReadOnlyMemory<byte>> ShortBodyAsync(HttpResponseMessage response, int limit, CancellationToken cancel)
    {
        var content = response.Content;
        if (content.Headers.ContentLength > limit) return default;
        var stream = await content.ReadAsStreamAsync(cancel).ConfigureAwait(false);
        var buffer = new byte[limit + 1];
        int count;
        try
        {
            count = await stream.ReadAtLeastAsync(buffer, buffer.Length, throwOnEndOfStream: false, cancel).ConfigureAwait(false);
        }
        catch (IOException error)
        {
            // What HttpClient throws when it reads a body itself.
            throw new HttpRequestException("the response ended early; the call may have run", error);
        }
        var head = buffer.AsMemory(0, count);
        response.Content = new StreamContent(new PrefixedStream(head, stream, content));
        foreach (var (name, values) in content.Headers) response.Content.Headers.TryAddWithoutValidation(name, values);
        return count > limit ? default : head;
    }

    public override int Read(byte[] buffer, int offset, int count) =>
        head.IsEmpty ? rest.Read(buffer, offset, count) : TakeHead(buffer.AsSpan(offset, count));

    public override ValueTask<int> ReadAsync(Memory<byte> buffer, CancellationToken cancellationToken = default) =>
        head.IsEmpty ? rest.ReadAsync(buffer, cancellationToken) : new(TakeHead(buffer.Span));

    public override Task<int> ReadAsync(byte[] buffer, int offset, int count, CancellationToken cancellationToken) =>
        ReadAsync(buffer.AsMemory(offset, count), cancellationToken).AsTask();

    public override void Flush() { }
    public override long Seek(long offset, SeekOrigin origin) => throw new NotSupportedException();
    public override void SetLength(long value) => throw new NotSupportedException();
    public override void Write(byte[] buffer, int offset, int count) => throw new NotSupportedException();

    protected override void Dispose(bool disposing)
    {
        if (disposing) owner.Dispose();
        base.Dispose(disposing);
    }

    private int TakeHead(Span<byte> buffer)
    {
        var count = Math.Min(buffer.Length, head.Length);
        head.Span[..count].CopyTo(buffer);
        head = head[count..];
        return count;
    }
}

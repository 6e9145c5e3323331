using System.ComponentModel;
using System.Diagnostics;
using System.Text;

namespace Bearerd;

/// <summary>Runs <c>bearerd</c>, which alone knows the variables, the paths and how to start the daemon.</summary>
internal sealed class Command
{
    private const string ProgramVariable = "BEARERD_BIN";
    private const string Remedy = $"put bearerd on PATH, or set {ProgramVariable} to it";
    private static readonly UTF8Encoding Utf8 = new(encoderShouldEmitUTF8Identifier: false);

    private readonly List<(string Arguments, string? Input, Snapshot Environment, Task<byte[]> Reply)> running = [];

    /// <summary>The reply line. Callers with the same question and variables share one process, which none of them can cancel.</summary>
    public Task<byte[]> RunAsync(
        string? program, string[] arguments, string? input, Snapshot environment, TimeSpan patience, CancellationToken cancel)
    {
        if (arguments.Any(argument => argument.Contains('\0')))
        {
            throw new BearerdException(ErrorCode.BadRequest, "a name cannot hold a NUL character");
        }
        var question = string.Join('\0', arguments);
        lock (running)
        {
            var run = running.Find(IsSame).Reply;
            if (run is null) running.Add((question, input, environment, run = Task.Run(RunOnceAsync, CancellationToken.None)));
            return run.WaitAsync(cancel);
        }

        bool IsSame((string Arguments, string? Input, Snapshot Environment, Task<byte[]>) other) =>
            other.Arguments == question && other.Input == input && other.Environment.IsSameAs(environment);

        async Task<byte[]> RunOnceAsync()
        {
            try
            {
                using var child = Start(Find(program), arguments, environment);
                return await ConverseAsync(child, input, patience).ConfigureAwait(false);
            }
            finally
            {
                lock (running) running.RemoveAll(IsSame);
            }
        }
    }

    // Left to itself, Process.Start would also run a `bearerd` that lies in the current folder.
    private static string Find(string? program)
    {
        program ??= Environment.GetEnvironmentVariable(ProgramVariable)?.Trim().Trim('"', '\'');
        var name = string.IsNullOrEmpty(program) ? "bearerd" : program;
        if (Path.GetFileName(name) != name) return Path.GetFullPath(name);
        var file = OperatingSystem.IsWindows() && !Path.HasExtension(name) ? $"{name}.exe" : name;
        var folders = (Environment.GetEnvironmentVariable("PATH") ?? "").Split(Path.PathSeparator);
        var places = folders.Prepend(AppContext.BaseDirectory).Where(Path.IsPathFullyQualified);
        return places.Select(folder => Path.Join(folder, file)).FirstOrDefault(File.Exists)
            ?? throw new BearerdException(ErrorCode.BadSetup, $"cannot find `{name}`; {Remedy}");
    }

    private static Process Start(string program, string[] arguments, Snapshot environment)
    {
        // Under an MCP host, stdin and stdout carry the protocol: the child gets neither.
        var start = new ProcessStartInfo(program, arguments)
        {
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
            RedirectStandardError = true,
            StandardOutputEncoding = Utf8,
            StandardErrorEncoding = Utf8,
            CreateNoWindow = true,
        };
        start.Environment.Clear();
        foreach (var variable in environment.Variables) start.Environment.Add(variable);
        try
        {
            return Process.Start(start)!;
        }
        catch (Win32Exception error)
        {
            throw new BearerdException(
                ErrorCode.BadSetup, $"cannot run `{program}`: {new Win32Exception(error.NativeErrorCode).Message}; {Remedy}");
        }
    }

    private static async Task<byte[]> ConverseAsync(Process child, string? input, TimeSpan patience)
    {
        var (reply, said) = (child.StandardOutput.ReadToEndAsync(), child.StandardError.ReadToEndAsync());
        var program = child.StartInfo.FileName;
        try
        {
            var ends = Task.WhenAll(FeedAsync(child.StandardInput.BaseStream, input), reply, said, child.WaitForExitAsync());
            await ends.WaitAsync(patience).ConfigureAwait(false);
        }
        catch (TimeoutException)
        {
            child.Kill();
            throw new BearerdException(ErrorCode.NoAnswer, $"`{program}` did not answer in time; run `bearerd doctor`");
        }
        if (reply.Result.Length > 0) return Utf8.GetBytes(reply.Result);
        var words = string.Concat(said.Result.Trim().Select(letter => char.IsControl(letter) ? ' ' : letter));
        throw new BearerdException(ErrorCode.BadSetup, $"`{program}` failed (exit code {child.ExitCode}): {words}");
    }

    private static async Task FeedAsync(Stream stdin, string? input)
    {
        try
        {
            using (stdin) await stdin.WriteAsync(Utf8.GetBytes(input ?? "")).ConfigureAwait(false);
        }
        catch (IOException)
        {
            // A child that left without reading has printed why.
        }
    }
}

using System.Collections;

namespace Bearerd;

/// <summary>This process's variables as they were, to run the command with and to notice a change.</summary>
internal sealed class Snapshot
{
    private static readonly StringComparer Names = OperatingSystem.IsWindows() ? StringComparer.OrdinalIgnoreCase : StringComparer.Ordinal;

    private (string Name, string? Value)[]? listed;

    public Dictionary<string, string?> Variables { get; } = Environment.GetEnvironmentVariables().Cast<DictionaryEntry>()
        .DistinctBy(entry => (string)entry.Key, Names).ToDictionary(entry => (string)entry.Key, entry => (string?)entry.Value, Names);

    /// <summary>Whether the command would give the same answer now.</summary>
    public bool IsCurrent
    {
        get
        {
            if (listed is null) return IsSameAs(new Snapshot());
            foreach (var (name, value) in listed)
            {
                if (Environment.GetEnvironmentVariable(name) != value) return false;
            }
            return true;
        }
    }

    public bool IsSameAs(Snapshot other) => Variables.Count == other.Variables.Count && Variables.All(other.Variables.Contains);

    /// <summary>From now on compares only <paramref name="names"/>, if any are known: all of them take longer than a round trip.</summary>
    public Snapshot Narrow(string[]? names)
    {
        listed = names?.Select(name => (name, Variables.GetValueOrDefault(name))).ToArray();
        return this;
    }
}

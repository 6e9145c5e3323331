// Runs every public method of the classes named *Tests, or those whose names hold the argument.
// They take turns, since each sets this process's environment. BEARERD_BIN names the binary.

using System.Reflection;

[assembly: System.Runtime.Versioning.UnsupportedOSPlatform("windows")]

var tests = Assembly.GetExecutingAssembly().GetTypes()
    .Where(type => type.Name.EndsWith("Tests"))
    .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
    .Where(test => args.All(test.Name.Contains))
    .ToList();
var (failures, skipped) = (0, 0);
foreach (var test in tests)
{
    try
    {
        using var home = new Home();
        await ((Task)test.Invoke(null, [home])!).WaitAsync(TimeSpan.FromMinutes(2));
        Console.WriteLine($"ok      {test.Name}");
    }
    catch (SkippedException reason)
    {
        skipped++;
        Console.WriteLine($"skipped {test.Name}: {reason.Message}");
    }
    catch (Exception error)
    {
        failures++;
        Console.WriteLine($"FAILED  {test.Name}\n{error}");
    }
}
Console.WriteLine($"{tests.Count - failures - skipped} passed, {failures} failed, {skipped} skipped");
return failures == 0 && tests.Count > skipped ? 0 : 1;

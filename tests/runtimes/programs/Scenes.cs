// What the tests record under .NET. The first argument names a scene.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Shop;

static class Scenes
{
    static long sink;

    static void Repeat(int milliseconds, Action action)
    {
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < milliseconds;)
            action();
    }

    // It needs no frame, so only the top of the stack tells who called it.
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static long Hash(long value)
    {
        for (int i = 0; i < 100000; i++)
            value = value * 31 + (value >> 7);
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void PriceBasket() => sink += Hash(sink);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void SortNames(List<string> names) => new List<string>(names).Sort(StringComparer.Ordinal);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void AwaitReply() => Thread.Sleep(300);

    static void Work()
    {
        var names = Enumerable.Range(0, 20000).Select(i => (i * 7919 % 20011).ToString()).ToList();

        Repeat(1200, PriceBasket);
        Repeat(400, () => SortNames(names));
        AwaitReply();
    }

    static void Look()
    {
        var variables = Environment.GetEnvironmentVariables();

        foreach (var name in variables.Keys.Cast<string>().Order().Where(name => name != "_"))
            Console.WriteLine($"{name}={variables[name]}");
        Console.WriteLine(Environment.GetEnvironmentVariable("DOTNET_PerfMapEnabled"));
        Console.WriteLine(File.Exists($"/tmp/jit-{Environment.ProcessId}.dump"));
        Console.WriteLine(File.Exists($"/tmp/perf-{Environment.ProcessId}.map"));
    }

    static void Main(string[] arguments)
    {
        if (arguments[0] == "work")
            Work();
        else
            Look();
    }
}

<?php
// One run shows all that the tests look for. It prints its own answers, as "key=value".
namespace Shop;

function now()
{
    $usage = getrusage();
    return ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']) * 1e9
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) * 1e3;
}

function spin($ms)
{
    for ($end = now() + $ms * 1e6; now() < $end;)
        for ($k = 0; $k < 50000; $k++);
}

class Größe
{
    public function heavy()
    {
        $GLOBALS['heavy_line'] = __LINE__; spin(300);
    }

    public static function light()
    {
        array_map(function ($ms) { spin($ms); }, [100]);
    }
}

function produce()
{
    spin(60);
    yield 1;
}

function work()
{
    foreach (produce() as $item);
}

function litter()
{
    for ($end = now() + 100e6; now() < $end; gc_collect_cycles())
        for ($i = 0; $i < 2000; $i++) {
            $node = new \stdClass;
            $node->self = $node;
        }
}

function hoard()
{
    return array_map(fn ($i) => [$i], range(1, 200000));
}

function rest()
{
    usleep(200000);
}

function scenes()
{
    (new Größe)->heavy();
    Größe::light();
    work();
    litter();
    $kept = hoard();
    rest();
    echo "heavy_line={$GLOBALS['heavy_line']}\n";
}

function serve($capture)
{
    echo "ready\n";
    while (!file_exists($capture))
        spin(5);
    for ($i = 0; $i < 3; $i++)
        Größe::light();
    rest();
}

$argv[1] == 'serve' ? serve($argv[2]) : scenes();

<?php
// Laravel's counter. mod.rs describes the protocol.

require 'laravel.php';

function work(int $worker, string $url, string $key, int $parent): void
{
    $cache = null;
    while (posix_getppid() === $parent) {
        try {
            $cache ??= laravel_cache($url);
            $cache->add($key, 1000, 3600);
            $outcome = 'returned ' . var_export($cache->increment($key), true);
        } catch (Exception $error) {
            // An exception ends a request, and the next request connects anew.
            $cache = null;
            $outcome = 'failed ' . $error->getMessage();
        }
        echo "laravel $worker $outcome\n";
        usleep(getenv('PAUSE_MS') * 1000);
    }
}

$parent = posix_getpid();
foreach (explode(' ', getenv('WORKERS')) as $worker => $target) {
    [$prefix, $url] = explode('@', $target);
    if (pcntl_fork() === 0) {
        work($worker, $url, "$prefix:laravel", $parent);
        exit;
    }
}
pcntl_wait($status);

<?php
// As much of a Laravel application as its cache needs.

foreach (['Cache', 'Config', 'Container', 'Redis'] as $component) {
    require_once "Illuminate/$component/autoload.php";
}

use Illuminate\Cache\{CacheManager, Repository};
use Illuminate\Container\Container;
use Illuminate\Redis\RedisManager;

/** What `Cache::store('idgen')` gives, with the prefixes of a new application. */
function laravel_cache(string $url): Repository
{
    $app = new Container();
    $app['config'] = new Illuminate\Config\Repository(['cache' => [
        'prefix' => 'laravel_cache',
        'stores' => ['idgen' => ['driver' => 'redis', 'connection' => 'idgen']],
    ]]);
    $app['redis'] = new RedisManager($app, 'phpredis', [
        'options' => ['prefix' => 'laravel_database_'],
        'idgen' => ['url' => $url, 'database' => '1'],
    ]);
    return (new CacheManager($app))->store('idgen');
}

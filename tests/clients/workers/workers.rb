# Rails's counter. mod.rs describes the protocol.
require "logger"
require "active_support"
require "active_support/cache"

$stdout.sync = true

# In place of the default handler, which only logs the error.
remember = ->(exception:, **) { Thread.current[:hidden] = exception.class }

threads = ENV["WORKERS"].split.each_with_index.map do |target, worker|
  prefix, url = target.split("@")
  key = "#{prefix}:rails"
  cache = ActiveSupport::Cache.lookup_store(:redis_cache_store, url: url, error_handler: remember)
  Thread.new do
    loop do
      begin
        cache.write(key, 1000, raw: true, unless_exist: true)
        id = cache.increment(key, 1, expires_in: 3600)
        outcome = "returned #{id.inspect}"
        outcome += " after #{Thread.current[:hidden]}" if id.nil?
      rescue => error
        outcome = "failed #{error.inspect}"
      end
      $stdout.write("rails #{worker} #{outcome}\n")
      sleep(ENV["PAUSE_MS"].to_i / 1000.0)
    end
  end
end
threads.each(&:join)

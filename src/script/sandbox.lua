-- What a script can see: Redis's API and a part of Lua 5.1's library, on Lua 5.4.
--
-- 1. A script can change nothing that outlives it. Shared tables are behind read-only proxies,
--    and it has no rawset, getmetatable or setmetatable.
-- 2. No function runs long or allocates much between two instructions, where limits are checked.
-- 3. A whole number is written without a point, as in Lua 5.1, even if it is a float.

local host = ...
local MAX_STRING_BYTES, MAX_LIST_ITEMS = host.MAX_STRING_BYTES, host.MAX_LIST_ITEMS
local error, pcall, select, tonumber, type, xpcall = error, pcall, select, tonumber, type, xpcall
local math, string, table, send = math, string, table, host.send
local number_type, pack, unpack = math.type, table.pack, table.unpack

local function fail(message)
  error("user_script:" .. host.script_line() .. ": " .. message, 0)
end

local function read_only(contents)
  return setmetatable({}, {
    __index = contents,
    __newindex = function() fail("Attempt to modify a readonly table") end,
  })
end

local function check_length(bytes)
  if bytes > MAX_STRING_BYTES then host.stop_string() end
end

local function short(text)
  check_length(#text)
  return text
end

local function check_list(list)
  if type(list) == "table" and #list > MAX_LIST_ITEMS then host.stop_list() end
end

-- A number as text. Any other value is returned as it is.
local function as_text(value)
  local kind = number_type(value)
  if kind == "float" then
    return string.format("%.14g", value)
  end
  return kind and tostring(value) or value
end

local function to_text(value)
  value = as_text(value)
  if type(value) == "string" then return value end
  fail("bad argument (string expected, got " .. type(value) .. ")")
end

local function to_number(value)
  return tonumber(value) or fail("bad argument (number expected, got " .. type(value) .. ")")
end

-- Lua 5.1 drops the fraction where an integer is needed, and Lua 5.4 raises an error.
local function to_integer(value)
  value = to_number(value)
  return value < 0 and math.ceil(value) or math.floor(value)
end

local function optional_integer(value)
  return value and to_integer(value)
end

-- Lua's own `..` follows neither rule 2 nor rule 3, so `a .. b` is compiled as `a .. joiner .. b`.
-- That calls this metamethod twice in a row: with (joiner, b), and then with (a, joiner).
local joiner, joined_right = {}, nil

local function operand(value)
  if type(value) == "string" then return value end
  if type(value) == "number" then return as_text(value) end
  fail("attempt to concatenate a " .. type(value) .. " value")
end

setmetatable(joiner, {
  __concat = function(left, right)
    if left == joiner then
      joined_right = operand(right)
      return joiner
    end
    return short(operand(left) .. joined_right)
  end,
  __newindex = function() fail("Attempt to modify a readonly table") end,
})

-- Strings

local strings = { char = string.char }

for _, name in ipairs({ "byte", "len", "lower", "reverse", "sub", "upper" }) do
  local original = string[name]
  strings[name] = function(text, from, to)
    return original(to_text(text), optional_integer(from), optional_integer(to))
  end
end

function strings.rep(text, count)
  text, count = to_text(text), to_integer(count)
  if text == "" then return "" end
  check_length(#text * (count + 0.0))
  return string.rep(text, count)
end

function strings.format(template, ...)
  template = to_text(template)
  local values, index, bytes = pack(...), 0, 0
  for conversion in string.gmatch(template, "%%[-+ #.%d]*(.?)") do
    if conversion ~= "%" then
      index = index + 1
      if conversion == "s" or conversion == "q" then
        values[index] = to_text(values[index])
        bytes = bytes + #values[index]
        check_length(bytes)
      elseif string.find("cdiouxX", conversion, 1, true) then
        values[index] = to_integer(values[index])
      end
    end
  end
  return short(string.format(template, unpack(values, 1, values.n)))
end

local function searchable(text, pattern)
  text, pattern = to_text(text), to_text(pattern)
  host.check_pattern(pattern, #text)
  return text, pattern
end

function strings.find(text, pattern, from, plain)
  if plain then
    text, pattern = to_text(text), to_text(pattern)
  else
    text, pattern = searchable(text, pattern)
  end
  return string.find(text, pattern, optional_integer(from), plain)
end

function strings.match(text, pattern, from)
  text, pattern = searchable(text, pattern)
  return string.match(text, pattern, optional_integer(from))
end

function strings.gmatch(text, pattern)
  text, pattern = searchable(text, pattern)
  local next_match = string.gmatch(text, pattern)
  -- A search that failed starts again at each call, so each call is counted.
  return function()
    host.check_pattern(pattern, #text)
    return next_match()
  end
end

-- A table or a function of replacements, as a function that counts what it gives.
local function counted(replacements)
  local bytes = 0
  return function(...)
    local value
    if type(replacements) == "table" then
      value = replacements[...]
    else
      value = replacements(...)
    end
    value = as_text(value)
    if type(value) == "string" then
      bytes = bytes + #value
      check_length(bytes)
    end
    return value
  end
end

function strings.gsub(text, pattern, replacement, most)
  text, pattern = searchable(text, pattern)
  if type(replacement) == "table" or type(replacement) == "function" then
    replacement = counted(replacement)
  else
    -- The result may be built before it is measured only if it cannot be far too long.
    replacement = to_text(replacement)
    check_length(#text * #replacement // 64)
  end
  local result, count = string.gsub(text, pattern, replacement, optional_integer(most))
  return short(result), count
end

getmetatable("").__index = strings

-- Tables

local tables = {}

function tables.getn(list)
  return #list
end

function tables.insert(list, ...)
  check_list(list)
  table.insert(list, ...)
end

function tables.remove(list, ...)
  check_list(list)
  return table.remove(list, ...)
end

function tables.concat(list, separator, from, to)
  separator = to_text(separator or "")
  local parts, bytes = {}, -#separator
  for index = to_integer(from or 1), to_integer(to or #list) do
    local part = to_text(list[index])
    bytes = bytes + #separator + #part
    check_length(bytes)
    parts[#parts + 1] = part
  end
  return table.concat(parts, separator)
end

function tables.sort(list, before)
  check_list(list)
  -- A comparison in Lua is counted, where one in C would not be.
  table.sort(list, function(a, b)
    if before then return before(a, b) end
    return a < b
  end)
end

function tables.unpack(list, from, to)
  from, to = to_integer(from or 1), to_integer(to or #list)
  if to + 0.0 - from >= MAX_LIST_ITEMS then host.stop_list() end
  return unpack(list, from, to)
end

-- Numbers

local maths = { huge = math.huge, pi = math.pi }

-- Lua 5.4 would round a string of digits to a float here, or compare it as text.
for name in string.gmatch("abs ceil exp floor fmod log max min modf sqrt", "%a+") do
  local original = math[name]
  maths[name] = function(...)
    local numbers = pack(...)
    for index = 1, numbers.n do numbers[index] = to_number(numbers[index]) end
    return original(unpack(numbers, 1, numbers.n))
  end
end
maths.mod = maths.fmod

function maths.pow(base, exponent)
  local power = to_number(base) ^ to_number(exponent)
  return math.tointeger(power) or power
end

function maths.log10(number)
  return math.log(to_number(number), 10)
end

function maths.random(low, high)
  if not low then return host.random() end
  if not high then low, high = 1, low end
  low, high = to_integer(low), to_integer(high)
  if low > high then fail("bad argument to 'random' (interval is empty)") end
  return low + math.floor(host.random() * (high + 1.0 - low))
end

-- A seed would be state for the next script.
function maths.randomseed() end

-- Redis

local redis = { LOG_DEBUG = 0, LOG_VERBOSE = 1, LOG_NOTICE = 2, LOG_WARNING = 3 }

function redis.call(...)
  local reply, failed = send(...)
  if failed then error(reply) end
  return reply
end

function redis.pcall(...)
  return (send(...))
end

function redis.error_reply(message)
  message = string.gsub(to_text(message), "^%-", "")
  return { err = string.find(message, " ", 1, true) and message or "ERR " .. message }
end

function redis.status_reply(message)
  return { ok = to_text(message) }
end

function redis.sha1hex(text)
  return host.sha1hex(to_text(text))
end

function redis.log(_, ...)
  host.log(tables.concat({ ... }, " "))
end

function redis.replicate_commands()
  return true
end

function redis.setresp(version)
  if version ~= 2 then fail("idgen gives scripts RESP2 replies only; remove redis.setresp") end
end

-- Globals

-- Each level that an error leaves takes time in proportion to the whole stack.
local MAX_PCALL_DEPTH, pcall_depth = 8, 0

local function leave_pcall(succeeded, ...)
  pcall_depth = pcall_depth - 1
  if not succeeded and host.is_stopped() then error("stopped", 0) end
  return succeeded, ...
end

-- A pcall that does not catch the stop at a limit.
local function protected(action, ...)
  if pcall_depth == MAX_PCALL_DEPTH then fail("pcall is nested too deeply") end
  pcall_depth = pcall_depth + 1
  return leave_pcall(pcall(action, ...))
end

local function caught(succeeded, ...)
  if succeeded then return true, ... end
  local failure = ...
  -- Redis gives the text of a command's error, not its table.
  if type(failure) == "table" and type(failure.err) == "string" then return false, failure.err end
  return false, failure
end

local function handled(handler, succeeded, ...)
  if succeeded then return true, ... end
  return false, (handler((...)))
end

local globals = {
  assert = assert,
  error = error,
  ipairs = ipairs,
  next = next,
  pairs = pairs,
  rawequal = rawequal,
  rawget = rawget,
  select = select,
  tonumber = tonumber,
  type = type,
  unpack = tables.unpack,
  tostring = function(value) return tostring(as_text(value)) end,
  pcall = function(...) return caught(protected(...)) end,
  -- Lua's own xpcall would run the handler inside the hook, where nothing is counted.
  xpcall = function(action, handler) return handled(handler, protected(action)) end,
  math = read_only(maths),
  string = read_only(strings),
  table = read_only(tables),
  server = read_only(redis),
}

setmetatable(globals, {
  __index = function(_, name)
    fail("Script attempted to access nonexistent global variable '" .. tostring(name) .. "'")
  end,
})

local environment, api = read_only(globals), globals.server
globals._G = environment

-- One run

local function start(script, key_count, first, ...)
  pcall_depth = 0
  -- Most scripts have one key, and this is much quicker.
  if key_count == 1 then
    return (script(environment, joiner, api, { first }, { ... }))
  end
  local inputs = { first, ... }
  local keys = table.move(inputs, 1, key_count, 1, {})
  local args = table.move(inputs, key_count + 1, #inputs, 1, {})
  return (script(environment, joiner, api, keys, args))
end

local locate = host.locate

return function(...)
  return xpcall(start, locate, ...)
end

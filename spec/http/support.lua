-- Scripts that talk to server.lua. Call this in a `describe`, which then has a server of its own.
local busted = require "busted"
local command = require "spec.support.command"
local script = require "spec.support.script"

local PRELUDE <const> = ([[
local SITE, OTHER, SECURE, CA_FILE = table.unpack(arg)
local function at(path, query, site)
  local parts = {}
  for name, value in pairs(query or {}) do
    parts[#parts + 1] = name .. "=" .. tostring(value):gsub("%W", function(c) return ("%%%02X"):format(c:byte()) end)
  end
  return (site or SITE) .. path .. (query and "?" .. table.concat(parts, "&") or "")
end
local function await(name, size) assert(sched.http(at("/meet", { name = name, size = size })).ok) end
local function has(text, part) assert(text:find(part, 1, true), text) end
local function lacks(text, part) assert(not text:find(part, 1, true), text) end
local function fails(part, request)
  local result = sched.http(request)
  assert(result.ok == false and result.status == nil and result.body == "" and next(result.headers) == nil)
  has(result.error, part)
  return result
end
]]):gsub("\n", " ")

local CONFINE <const> = [[
  local result = sched.exec { "bash", "-c", [=[ulimit -n $1 && cp "${0%/*}/support/lookup.so" . &&
    LD_PRELOAD=./lookup.so ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 exec "$0" inner.lua "${@:2}"]=],
    arg[-1], table.unpack(arg) }
  assert(result.ok and result.stdout == "ok\n", result.stderr)
]]

local function make_certificate(folder)
  assert(os.execute("cd " .. command.quote(folder) .. [[ && openssl req -x509 -days 2 -nodes \
    -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=sched -addext subjectAltName=IP:127.0.0.1 \
    -keyout key.pem -out certificate.pem 2>/dev/null]]))
  return folder .. "/certificate.pem", folder .. "/key.pem"
end

--- Beside what script.run gives, a script can use:
---   SITE, OTHER, SECURE       one server's addresses: two ports and, with `tls`, an https one
---   CA_FILE                   the certificate of the last
---   at(path, query [, site])  a URL
---   await(name [, size])      waits until that many requests with ?count=name have arrived
---   has(text, part), lacks(text, part)
---   fails(part, request)      it must get no answer, and such an error
return function(options)
  local web = {}
  local folder, server, process, arguments

  busted.setup(function()
    folder = command.temporary_folder()
    local certificate, line = "", "exec lua5.4 spec/http/server.lua"
    if options and options.tls then
      local key
      certificate, key = make_certificate(folder.path)
      line = table.concat({ line, command.quote(certificate), command.quote(key) }, " ")
    end
    server = assert(io.popen(line))
    local first, second, third
    process, first, second, third = assert(server:read("n", "n", "n", "n"))
    web.site = "http://127.0.0.1:" .. first
    arguments = { web.site, "http://127.0.0.1:" .. second, "https://127.0.0.1:" .. third, certificate }
  end)

  busted.teardown(function()
    local _ <close> = folder
    os.execute("kill " .. process)
    server:close()
  end)

  function web.passes(source, how)
    return script.passes(PRELUDE .. source, setmetatable({ args = arguments }, { __index = how }))
  end

  --- A body for `it`.
  function web.holds(source, how)
    return function() web.passes(source, how) end
  end

  --- The same, for a script in a process that has at most `descriptors`, and lookup.so for a name server.
  function web.holds_confined(descriptors, source)
    return function()
      local files = { ["inner.lua"] = PRELUDE .. source .. " print 'ok'" }
      script.passes(CONFINE, { args = { descriptors, table.unpack(arguments) }, files = files })
    end
  end

  return web
end

-- An HTTP server for the specs, on loopback. It prints its process number and its ports: two plain ones
-- and, if it is given a certificate and its key, one for TLS. It does not outlive its parent.
local socket = require "socket"
local unescape = require "socket.url".unescape

local certificate, key = ...
local readers, writers, sleepers = {}, {}, {}
local counts, connections = {}, 0

local function wait(set, client)
  set[client] = coroutine.running()
  coroutine.yield()
end

local function pause()
  sleepers[#sleepers + 1] = coroutine.running()
  coroutine.yield()
end

local function wait_or_raise(client, why, usual)
  wait(assert(({ timeout = usual, wantread = readers, wantwrite = writers })[why], why), client)
end

local function receive(client, what)
  local data, why, part = client:receive(what)
  while not data do
    wait_or_raise(client, why, readers)
    data, why, part = client:receive(what, part)
  end
  return data
end

local function send(client, text)
  local sent, why, last = client:send(text)
  while not sent do
    wait_or_raise(client, why, writers)
    sent, why, last = client:send(text, last + 1)
  end
end

local function answer(status, body, headers)
  return ("HTTP/1.1 %s Reason\r\nContent-Length: %d\r\n%s\r\n"):format(status, #body, headers or "") .. body
end

local function count(name) return counts[name] or 0 end

-- Each returns the answer. Every request with ?count=NAME is counted when it arrives.
local routes = {}

function routes.echo(request) return answer(200, request.head .. "\n" .. request.body) end
function routes.status(request) return answer(request.code, request.text or "") end
function routes.bytes(request) return answer(200, ("x"):rep(tonumber(request.size))) end
function routes.connection(request) return answer(200, tostring(request.connection)) end
function routes.count(request) return answer(200, tostring(count(request.name))) end
function routes.loop() return answer(302, "", "Location: loop\r\n") end

function routes.redirect(request)
  return answer(request.code or 302, "It has moved.", ("Location: %s\r\n"):format(request.to))
end

-- Once that many requests have been counted under the name.
function routes.meet(request)
  while count(request.name) < tonumber(request.size or 1) do pause() end
  return answer(200, "met")
end

function routes.fail(request) return answer(count(request.count) <= tonumber(request.times) and 503 or 200, "") end

function routes.store(request)
  counts[request.name] = request.body
  return answer(204, "")
end

function routes.gzip(request)
  local gzip <close> = io.popen(("head -c %d /dev/zero | gzip"):format(request.size))
  return answer(200, gzip:read "a", "Content-Encoding: gzip\r\n")
end

-- A site of 20 pages, which link to their children, back to the top, and elsewhere.
function routes.page(request)
  local n = tonumber(request.n)
  if n > 20 then return answer(404, "") end
  return answer(200, ('<a href="/page?n=%d"> <a href="/page?n=%d"> <a href="/page?n=1"> <a href="mailto:a">')
    :format(math.min(2 * n, 21), math.min(2 * n + 1, 21)), "Content-Type: text/html\r\n")
end

-- The rest end their connection.

function routes.raw(request, client) send(client, request.text or "") end

function routes.hang(request, client)
  pcall(receive, client, 1)
  counts[request.closed or ""] = count(request.closed or "") + 1
end

function routes.endless(request, client)
  send(client, request.start or "HTTP/1.1 200 OK\r\n\r\n")
  while true do
    send(client, (request.text or "x"):rep(request.drip and 1 or 10000))
    if request.drip then pause() end
  end
end

local function read_request(client)
  local request, lines = {}, {}
  repeat lines[#lines + 1] = receive(client, "*l") until lines[#lines] == ""
  request.head = table.concat(lines, "\n")
  local length = tonumber(request.head:lower():match "\ncontent%-length: (%d+)" or 0)
  request.body = length > 0 and receive(client, length) or ""
  for name, value in lines[1]:gmatch "[?&](%w+)=([^& ]*)" do request[name] = unescape(value) end
  return request, lines[1]:match " /(%a*)"
end

local function serve(client)
  connections = connections + 1
  local connection = connections
  while client.dohandshake do
    local done, why = client:dohandshake()
    if done then break end
    wait_or_raise(client, why)
  end
  repeat
    local request, route = read_request(client)
    request.connection = connection
    if request.count then counts[request.count] = count(request.count) + 1 end
    local text = (routes[route] or routes.echo)(request, client)
    if text then send(client, request.head:find "^HEAD" and text:match "^.-\r\n\r\n" or text) end
  until not text
end

local function listen(tls)
  local listener = assert(socket.bind("127.0.0.1", 0, 1024))
  listener:settimeout(0)
  coroutine.wrap(function()
    while true do
      wait(readers, listener)
      for plain in function() return listener:accept() end do
        plain:setoption("tcp-nodelay", true)
        local client = tls and assert(require "ssl".wrap(plain, tls)) or plain
        client:settimeout(0)
        coroutine.wrap(function()
          pcall(serve, client)
          client:close()
        end)()
      end
    end
  end)()
  return (select(2, listener:getsockname()))
end

local function process_and_parent()
  local stat <close> = assert(io.open "/proc/self/stat")
  return stat:read "a":match "^(%d+).*%) . (%d+)"
end

local function keys(set)
  local list = {}
  for each in pairs(set) do list[#list + 1] = each end
  return list
end

local function resume(set, ready)
  for _, client in ipairs(ready) do
    local thread = set[client]
    set[client] = nil
    assert(coroutine.resume(thread))
  end
end

local process, parent = process_and_parent()
local tls = key and { mode = "server", protocol = "any", certificate = certificate, key = key }
print(process, listen(), listen(), tls and listen(assert(require "ssl".newcontext(tls))) or 0)
io.stdout:flush()

while select(2, process_and_parent()) == parent do
  local readable, writable = socket.select(keys(readers), keys(writers), #sleepers > 0 and 0.002 or 1)
  resume(readers, readable)
  resume(writers, writable)
  local woken = sleepers
  sleepers = {}
  for _, thread in ipairs(woken) do assert(coroutine.resume(thread)) end
end

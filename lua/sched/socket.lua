-- LuaSocket's TCP and UDP sockets, whose calls wait instead of blocking. Each wraps a LuaSocket
-- object whose timeout is 0. The module has no state, so that jobs that use it need share none.

-- `await` is true once the descriptor is ready or closed. Both come from host/api/socket.c.
local sched, await, look_up = ...

local found, luasocket = pcall(require, "socket")
if not found then
  error("sched.socket needs LuaSocket (Debian's lua-socket, or the rock luasocket): " .. luasocket, 0)
end

local READ <const>, WRITE <const> = false, true
local FIRST_PAUSE <const>, LONGEST_PAUSE <const> = 0.001, 0.05
local BACKLOG <const> = 4096

-- Waiting

---@param deadline number?
---@return number? seconds
local function left(deadline)
  return deadline and deadline - sched.now()
end

---Calls `open` again while it fails for want of a descriptor.
---@param deadline number?
---@param open function
---@return any result
---@return string? why
local function with_descriptor(deadline, open, ...)
  local pause = FIRST_PAUSE
  while true do
    local result, why = open(...)
    if result or not why:find "^Too many open files" then return result, why end
    if deadline and left(deadline) <= 0 then return nil, "timeout" end
    sched.sleep(pause)
    pause = math.min(2 * pause, LONGEST_PAUSE)
  end
end

---One direction of a connection. A call that has to wait holds it, so that no other takes or adds
---bytes in the middle of its own.
---@class (private) sched.socket.Lock
---@field holder? table
---@field released? sched.Channel closed when the holder lets go

local Hold = {}

function Hold:__close()
  local lock = self.lock
  if lock.holder ~= self then return end
  if lock.released then lock.released:close() end
  lock.holder, lock.released = nil, nil
end

---@param hold { lock: sched.socket.Lock } to be closed already, since an interrupt can come at any line
---@param deadline number?
---@return boolean acquired
local function acquire(hold, deadline)
  local lock = hold.lock
  while lock.holder do
    lock.released = lock.released or sched.channel()
    local _, why = lock.released:pop(left(deadline))
    if why == "timeout" then return false end
  end
  lock.holder = hold
  return true
end

-- Any socket

---Has the methods of LuaSocket's objects, and closes on `<close>`.
---@class sched.socket.Socket
---@field package raw any
---@field package block? number
---@field package total? number
local Socket = {}

---@param socket sched.socket.Socket
---@return number?
local function deadline_of(socket)
  local block, total = socket.block, socket.total
  local timeout = block and total and math.min(block, total) or block or total
  return timeout and sched.now() + timeout
end

---@param socket sched.socket.Socket
---@param host string
---@param deadline number?
---@return string[]? addresses
---@return string? why
local function addresses_of(socket, host, deadline)
  if host == "*" then return { host } end
  local family = socket.raw:getfd() >= 0 and socket.raw:getfamily() or nil
  -- A timeout of 0 asks not to wait for the peer, and would let no lookup succeed.
  local timeout = socket.block ~= 0 and socket.total ~= 0 and left(deadline) or nil
  return with_descriptor(deadline, look_up, host, family, timeout)
end

---Tries `use(socket, address, ...)` with each of the host's addresses until one works.
local function try_addresses(socket, host, deadline, use, ...)
  local addresses, why = addresses_of(socket, host, deadline)
  for _, address in ipairs(addresses or {}) do
    local result
    result, why = with_descriptor(deadline, use, socket, address, ...)
    if result or why == "timeout" then return result, why end
  end
  return nil, why
end

---Calls a method of the LuaSocket object until it has no need to wait.
local function when_ready(socket, deadline, direction, method, ...)
  local raw = socket.raw
  while true do
    local result, why, more = method(raw, ...)
    if result or why ~= "timeout" or not await(raw:getfd(), direction, left(deadline)) then
      return result, why, more
    end
  end
end

---Limits each later call as a whole. The shorter of the two modes counts.
---@param seconds? number nil or negative for no limit
---@param mode? "b"|"t"
---@return 1
function Socket:settimeout(seconds, mode)
  local limit = tonumber(seconds or -1)
  if not limit then error("settimeout: the timeout must be a number of seconds, or nil", 2) end
  if mode == "t" then
    self.total = limit >= 0 and limit or nil
  else
    self.block = limit >= 0 and limit or nil
  end
  return 1
end

---@return number block
---@return number total
function Socket:gettimeout()
  return self.block or -1, self.total or -1
end

---@return 1
function Socket:close() return self.raw:close() end

---@return number
function Socket:getfd() return self.raw:getfd() end

---@param fd number
function Socket:setfd(fd) return self.raw:setfd(fd) end

---@return boolean has_buffered_data
function Socket:dirty() return self.raw:dirty() end

---@return "inet4"|"inet6"
function Socket:getfamily() return self.raw:getfamily() end

---@param name string
function Socket:getoption(name) return self.raw:getoption(name) end

function Socket:getpeername() return self.raw:getpeername() end

function Socket:getsockname() return self.raw:getsockname() end

---@return table
local function new_class()
  local class = { __close = Socket.close }
  for name, method in pairs(Socket) do class[name] = method end
  class.__index = class
  function class:__tostring() return tostring(self.raw) end
  return class
end

-- TCP

---@class sched.socket.Tcp: sched.socket.Socket
---@field package reading sched.socket.Lock
---@field package writing sched.socket.Lock
---@field package open? function makes another `raw`
---@field package options table<string, any>
---@field package source? [string, integer|string] what it is bound to
local Tcp = new_class()

---@return sched.socket.Tcp? socket
---@return string? why
local function wrap_tcp(open, raw, why)
  if not raw then return nil, why end
  raw:settimeout(0)
  return (setmetatable({ raw = raw, open = open, options = {}, reading = {}, writing = {} }, Tcp))
end

---@param name string
---@param value any
function Tcp:setoption(name, value)
  self.options[name] = value
  return self.raw:setoption(name, value)
end

local function bind_to(socket, address, port)
  local result, why = socket.raw:bind(address, port)
  if result then socket.source = { address, port } end
  return result, why
end

---@param host string
---@param port integer|string
---@return 1? bound
---@return string? why
function Tcp:bind(host, port)
  return try_addresses(self, host, deadline_of(self), bind_to, port)
end

---A socket that has failed to connect cannot try another address, so a new one takes its place.
local function renew(socket, deadline)
  socket.raw:close()
  local raw = with_descriptor(deadline, socket.open)
  if not raw then return end
  raw:settimeout(0)
  for name, value in pairs(socket.options) do raw:setoption(name, value) end
  if socket.source then raw:bind(socket.source[1], socket.source[2]) end
  socket.raw = raw
end

local function connect_to(socket, address, port, deadline)
  local raw = socket.raw
  local result, why = raw:connect(address, port)
  if why == "Operation already in progress" then why = "timeout" end
  if why == "timeout" and await(raw:getfd(), WRITE, left(deadline)) then
    if raw:getfd() < 0 then return nil, "closed" end
    why = raw:getoption "error"
    result = not why and 1 or nil
  end
  if not result and why ~= "timeout" and why ~= "already connected" and raw:getfd() >= 0 then
    renew(socket, deadline)
  end
  return result, why
end

---@param host string
---@param port integer|string
---@return 1? connected
---@return string? why
function Tcp:connect(host, port)
  local deadline = deadline_of(self)
  return try_addresses(self, host, deadline, connect_to, port, deadline)
end

---@param backlog? integer (4096, or the system's limit)
---@return 1? listening
---@return string? why
function Tcp:listen(backlog) return self.raw:listen(backlog or BACKLOG) end

---@return sched.socket.Tcp? client
---@return string? why
function Tcp:accept()
  local deadline = deadline_of(self)
  return wrap_tcp(nil, with_descriptor(deadline, when_ready, self, deadline, READ, self.raw.accept))
end

---Goes on with a receive that has got `partial`, and does not copy that again for each piece.
local function receive_rest(socket, deadline, pattern, partial)
  local raw, size, wanted = socket.raw, #partial, tonumber(pattern)
  local pieces, data, why = { partial }, nil, "timeout"
  while why == "timeout" and await(raw:getfd(), READ, left(deadline)) do
    data, why, partial = raw:receive(wanted and wanted - size or pattern)
    if data and size == 0 then return data end
    pieces[#pieces + 1] = data or partial
    size = size + #pieces[#pieces]
    if deadline and left(deadline) <= 0 then break end
  end
  local whole = table.concat(pieces)
  local got_all = why == "closed" and size > 0 and not wanted and pattern and pattern:find "^%*?a"
  if data or got_all and raw:getfd() >= 0 then return whole end
  return nil, why, whole
end

---@param pattern? "*l"|"*a"|integer a line, all, or that many bytes
---@param prefix? string
---@return string? data
---@return string? why
---@return string? partial
function Tcp:receive(pattern, prefix)
  local data, why, partial
  if not self.reading.holder then
    data, why, partial = self.raw:receive(pattern, prefix)
    if why ~= "timeout" then return data, why, partial end
  end
  local hold <close> = setmetatable({ lock = self.reading }, Hold)
  local deadline = deadline_of(self)
  if not acquire(hold, deadline) then return nil, "timeout", prefix or "" end
  if not partial then data, why, partial = self.raw:receive(pattern, prefix) end
  if why ~= "timeout" then return data, why, partial end
  return receive_rest(self, deadline, pattern, partial)
end

---@param data string
---@param first? integer
---@param last? integer
---@return number? last_sent
---@return string? why
---@return number? last_sent_before_failing
function Tcp:send(data, first, last)
  local raw = self.raw
  local sent, why, partly
  if not self.writing.holder then
    sent, why, partly = raw:send(data, first, last)
    if why ~= "timeout" then return sent, why, partly end
  end
  local hold <close> = setmetatable({ lock = self.writing }, Hold)
  local deadline = deadline_of(self)
  if not acquire(hold, deadline) then return nil, "timeout", (first or 1) - 1 end
  if not partly then sent, why, partly = raw:send(data, first, last) end
  while why == "timeout" and await(raw:getfd(), WRITE, left(deadline)) do
    sent, why, partly = raw:send(data, partly + 1, last)
    if deadline and left(deadline) <= 0 then break end
  end
  return sent, why, partly
end

---@param mode? "both"|"send"|"receive"
function Tcp:shutdown(mode) return self.raw:shutdown(mode) end

function Tcp:getstats() return self.raw:getstats() end

function Tcp:setstats(...) return self.raw:setstats(...) end

Tcp.setpeername, Tcp.setsockname = Tcp.connect, Tcp.bind

-- UDP

---@class sched.socket.Udp: sched.socket.Socket
local Udp = new_class()

---@return sched.socket.Udp? socket
---@return string? why
local function new_udp(open)
  local raw, why = with_descriptor(nil, open)
  if not raw then return nil, why end
  raw:settimeout(0)
  return (setmetatable({ raw = raw }, Udp))
end

---@param name string
---@param value any
function Udp:setoption(name, value) return self.raw:setoption(name, value) end

---@param host string
---@param port integer|string
function Udp:setsockname(host, port)
  return try_addresses(self, host, deadline_of(self), function(_, address)
    return self.raw:setsockname(address, port)
  end)
end

---@param host string
---@param port? integer|string
function Udp:setpeername(host, port)
  return try_addresses(self, host, deadline_of(self), function(_, address)
    return self.raw:setpeername(address, port)
  end)
end

---@param datagram string
function Udp:send(datagram) return when_ready(self, deadline_of(self), WRITE, self.raw.send, datagram) end

---@param datagram string
---@param host string
---@param port integer|string
function Udp:sendto(datagram, host, port)
  local deadline = deadline_of(self)
  return try_addresses(self, host, deadline, function(_, address)
    return when_ready(self, deadline, WRITE, self.raw.sendto, datagram, address, port)
  end)
end

---LuaSocket would take a closed socket for one that has an empty datagram.
local function if_open(raw, method, size)
  if raw:getfd() < 0 then return nil, "closed" end
  return method(raw, size)
end

---@param size? integer
function Udp:receive(size)
  return when_ready(self, deadline_of(self), READ, if_open, self.raw.receive, size)
end

---@param size? integer
function Udp:receivefrom(size)
  return when_ready(self, deadline_of(self), READ, if_open, self.raw.receivefrom, size)
end

-- The module

---@class sched.socket
local socket = {}

local function new_tcp(open) return wrap_tcp(open, with_descriptor(nil, open)) end

---Also serves as `create` for `socket.http`.
function socket.tcp() return new_tcp(luasocket.tcp) end

function socket.tcp4() return new_tcp(luasocket.tcp4) end

function socket.tcp6() return new_tcp(luasocket.tcp6) end

function socket.udp() return new_udp(luasocket.udp) end

function socket.udp4() return new_udp(luasocket.udp4) end

function socket.udp6() return new_udp(luasocket.udp6) end

---Returns a new socket once `set_up` has succeeded on it. It is closed after any failure.
---@param open function
---@param set_up fun(tcp: sched.socket.Tcp): any, string?
---@return sched.socket.Tcp? socket
---@return string? why
local function prepared(open, set_up)
  local tcp, failure = new_tcp(open)
  if not tcp then return nil, failure end
  local result, why
  local _ <close> = setmetatable({}, { __close = function() return result or tcp:close() end })
  result, why = set_up(tcp)
  return result and tcp, why
end

---@param host string
---@param port integer|string
---@param local_host? string
---@param local_port? integer|string
---@param family? "inet"|"inet6"
function socket.connect(host, port, local_host, local_port, family)
  local open = family == "inet" and luasocket.tcp4 or family == "inet6" and luasocket.tcp6
  return prepared(open or luasocket.tcp, function(tcp)
    if local_host then
      local bound, why = tcp:bind(local_host, local_port or 0)
      if not bound then return nil, why end
    end
    return tcp:connect(host, port)
  end)
end

local function listen_at(_, address, port, backlog)
  return prepared(address:find ":" and luasocket.tcp6 or luasocket.tcp4, function(tcp)
    tcp:setoption("reuseaddr", true)
    local bound, why = tcp:bind(address, port)
    if not bound then return nil, why end
    return tcp:listen(backlog)
  end)
end

---@param host string or "*", for every IPv4 address
---@param port integer|string
---@param backlog? integer
---@return sched.socket.Tcp? server
---@return string? why
function socket.bind(host, port, backlog)
  return try_addresses(socket.tcp(), host == "*" and "0.0.0.0" or host, nil, listen_at, port, backlog)
end

return socket

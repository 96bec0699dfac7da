-- Stands between sched and PostgreSQL, and hangs up in place of the answer to a claim's COMMIT.
--   lua5.4 proxy.lua FOLDER SERVER_FOLDER CUTS
-- It does so CUTS times, for jobs whose data is "cut", and then makes the file `cut`. After each, it
-- refuses connections for as long as the file `away` exists.
local socket, unix = require "socket", require "socket.unix"

local SOCKET <const> = "/.s.PGSQL.5432"
local cuts = tonumber(arg[3])
local listener, peers, claiming = unix(), {}, {}
assert(listener:bind(arg[1] .. SOCKET))
assert(listener:listen())
assert(io.open("listening", "w")):close()

local function hang_up(side)
  local peer = peers[side]
  peers[side], peers[peer] = nil, nil
  side:close()
  peer:close()
end

local function accept()
  local client, server = assert(listener:accept()), unix()
  local away <close> = io.open "away"
  if away and next(claiming) then return client:close() end
  assert(server:connect(arg[2] .. SOCKET))
  peers[client], peers[server] = server, client
end

local function relay(side)
  side:settimeout(0)
  local bytes, why, part = side:receive(65536)
  side:settimeout(nil)
  bytes = bytes or part
  claiming[side] = claiming[side] or cuts > 0 and bytes:find '"cut"' or nil
  if claiming[side] and bytes:find "C\0\0\0\11COMMIT\0" then
    cuts = cuts - 1
    if cuts == 0 then assert(io.open("cut", "w")):close() end
    return hang_up(side)
  end
  if not peers[side]:send(bytes) or why == "closed" then hang_up(side) end
end

while true do
  local sides = { listener }
  for side in pairs(peers) do sides[#sides + 1] = side end
  for _, side in ipairs((socket.select(sides))) do
    if side == listener then accept() elseif peers[side] then relay(side) end
  end
end

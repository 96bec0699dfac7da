-- Uses each part that an installed sched loads at run time.
local sched = require "sched"
local socket = require "sched.socket"

assert(sched.after("1ms", function() return 42 end, { name = "answer" }):get() == 42)
assert(sched.cron("@yearly", print, { tz = "Europe/Berlin" }):cancel())

local queue = sched.queue ":memory:"
assert(queue:get(queue:submit("mail", { to = 7 })).data.to == 7)

local server = assert(socket.bind("127.0.0.1", 0))
local _, port = server:getsockname()
local fetch = sched.submit(function() return sched.http("http://127.0.0.1:" .. port).body end)
local client = assert(server:accept())
repeat until assert(client:receive()) == ""
client:send "HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello"
assert(fetch:get() == "hello")

print "every part works"

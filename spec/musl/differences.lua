-- What would go wrong if sched assumed glibc. The argument is the module's path.
local sched = require "sched"

-- Threads have small stacks.
local overflow = sched.submit(function()
  local function recurse() return (string.gsub("a", "a", recurse)) end
  return select(2, pcall(recurse))
end):get()
assert(overflow:find "stack overflow", overflow)

-- posix_spawn cannot close descriptors. The fourth is the one that ls reads.
local file <close> = assert(io.open "/dev/null")
local listed = sched.exec { "ls", "/proc/self/fd" }.stdout
assert(file and listed == "0\n1\n2\n3\n", listed)

-- A signal handler reads thread-local storage.
local looping = sched.submit(function() while true do end end, { timeout = "10ms" })
local finished, why = pcall(looping.get, looping)
assert(not finished and tostring(why):find "timeout", why)

-- The loader refuses a module whose thread-local storage is initial-exec.
assert(package.loadlib(..., "luaopen_sched"))

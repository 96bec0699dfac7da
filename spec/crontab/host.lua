-- `sched crontab` in a process of its own, with a folder that is its HOME.
local cjson = require "cjson"
local command = require "spec.support.command"
local hosts = require "spec.status.host"

local quote = command.quote

local Host = {}
Host.__index = Host

--- A folder for hosts to share, whose file `crontab` has that text.
local function folder_with(text)
  local folder = command.temporary_folder()
  function folder.write(new) command.write(folder.path .. "/crontab", new) end
  function folder.read(name)
    local file <close> = io.open(folder.path .. "/" .. name)
    return file and file:read "a" or ""
  end
  function folder.await(name, pattern)
    return hosts.eventually(function() return folder.read(name):find(pattern) and folder.read(name) end)
  end
  folder.write(text)
  return folder
end

local started = 0

--- Returns once the crontab has been loaded. `prefix` is a command to run the host with.
local function start(folder, words, prefix)
  started = started + 1
  local host = setmetatable({ folder = folder, log_name = "log" .. started }, Host)
  host.socket = ("%s/control%d"):format(folder.path, started)
  host.output, host.pid = hosts.spawn(("cd %s && HOME=$PWD exec %s %s --control %s crontab crontab %s 2>%s")
    :format(quote(folder.path), prefix or "", quote(command.SCHED), quote(host.socket), words or "", host.log_name))
  -- A reload waits for the first load.
  hosts.eventually(function() return host:sched "reload".status == 0 or not host:signal "0" end)
  return host
end

function Host:sched(verb, ...) return command.raw { verb, "--control", self.socket, ... } end

function Host:log() return self.folder.read(self.log_name) end

function Host:signal(name) return os.execute(("kill -%s %d 2>/dev/null"):format(name, self.pid)) end

--- Each task's runs, by its name.
function Host:runs()
  local runs = {}
  for _, task in ipairs(cjson.decode(self:sched("status", "--json").stdout).tasks) do runs[task.name] = task.runs end
  return runs
end

--- Returns its exit status.
function Host:wait()
  local output = self.output
  self.output = nil
  output:read "a"
  return (select(3, output:close()))
end

Host.stop = hosts.terminate

function Host:__close()
  if self.output then self:stop() end
end

return { folder_with = folder_with, start = start }

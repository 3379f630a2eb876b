local sqrt = math.sqrt

local function advance(bodies, dt)
  local n = #bodies
  for i = 1, n do
    local a = bodies[i]
    for j = i + 1, n do
      local b = bodies[j]
      local dx, dy, dz = a[1] - b[1], a[2] - b[2], a[3] - b[3]
      local squared = dx * dx + dy * dy + dz * dz
      local pull = dt / (squared * sqrt(squared))
      local on_a, on_b = b[7] * pull, a[7] * pull
      a[4] = a[4] - dx * on_a
      a[5] = a[5] - dy * on_a
      a[6] = a[6] - dz * on_a
      b[4] = b[4] + dx * on_b
      b[5] = b[5] + dy * on_b
      b[6] = b[6] + dz * on_b
    end
    a[1] = a[1] + dt * a[4]
    a[2] = a[2] + dt * a[5]
    a[3] = a[3] + dt * a[6]
  end
end

local bodies = {{0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 40.0}}
for i = 1, 4 do bodies[i + 1] = {5.0 * i, 0.0, i / 10, 0.0, sqrt(8 / i), 0.0, 0.01 / i} end
for _ = 1, 20000 do advance(bodies, 0.01) end
print(math.floor(bodies[2][1] * 1000000) .. " " .. math.floor(bodies[5][2] * 1000000))

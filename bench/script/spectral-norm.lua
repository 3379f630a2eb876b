local function entry(i, j) return 1 / ((i + j) * (i + j + 1) / 2 + i + 1) end

local function times(vector, transposed)
  local n, product = #vector, {}
  for i = 0, n - 1 do
    local sum = 0
    for j = 0, n - 1 do
      if transposed then sum = sum + entry(j, i) * vector[j + 1] else sum = sum + entry(i, j) * vector[j + 1] end
    end
    product[i + 1] = sum
  end
  return product
end

local n, u, v = 150, {}, nil
for i = 1, n do u[i] = 1 end
for _ = 1, 10 do
  v = times(times(u, false), true)
  u = times(times(v, false), true)
end
local uv, vv = 0, 0
for i = 1, n do
  uv = uv + u[i] * v[i]
  vv = vv + v[i] * v[i]
end
print(math.floor(math.sqrt(uv / vv) * 1000000000))

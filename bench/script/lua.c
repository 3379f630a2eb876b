/* Runs a Lua file, with the Lua of the corpus. */
#include <stdio.h>

void *luaL_newstate(void);
void luaL_openlibs(void *lua);
int luaL_loadfilex(void *lua, const char *path, const char *mode);
int lua_pcallk(void *lua, int arguments, int results, int handler, long context, void *continuation);
const char *lua_tolstring(void *lua, int index, size_t *length);

int main(int count, char **arguments) {
    void *lua = luaL_newstate();
    luaL_openlibs(lua);
    int failed = luaL_loadfilex(lua, arguments[1], NULL) || lua_pcallk(lua, 0, 0, 0, 0, NULL);
    if (failed) fprintf(stderr, "%s\n", lua_tolstring(lua, -1, NULL));
    return failed;
}

/* A Windows program that has bridge.py do its work, since Wine cannot wait for a Linux program. */
#include <winsock2.h>

#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <wchar.h>

static SOCKET server;

static void say(const wchar_t* text) {
  send(server, (const char*)text, (int)(wcslen(text) + 1) * sizeof *text, 0);
}

static int hear_number(void) {
  int number = -1;
  for (int got = 0; got < (int)sizeof number; ++got) {
    if (recv(server, (char*)&number + got, 1, 0) != 1) {
      ExitProcess(99);
    }
  }
  return number;
}

static void pass_on(int stream) {
  char buffer[4096];
  _setmode(stream, _O_BINARY);
  for (int left = hear_number(), got; left > 0; left -= got) {
    if ((got = recv(server, buffer, min(left, (int)sizeof buffer), 0)) <= 0) {
      ExitProcess(99);
    }
    _write(stream, buffer, got);
  }
}

int wmain(int count, wchar_t** words) {
  WSADATA unused;
  WSAStartup(MAKEWORD(2, 2), &unused);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  server = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(server, (struct sockaddr*)&address, sizeof address) != 0) {
    return 99;
  }
  say(_wgetcwd(NULL, 0));
  for (const wchar_t* variable = GetEnvironmentStringsW(); *variable; variable += wcslen(variable) + 1) {
    say(variable);
  }
  say(L"");
  for (int i = 0; i < count; ++i) {
    say(words[i]);
  }
  shutdown(server, SD_SEND);
  pass_on(1);
  pass_on(2);
  return hear_number();
}

#include "measure/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static size_t bytes_moved(Channel *channel, ssize_t result) {
    channel->failed = result == 0 || (result < 0 && errno != EINTR);
    return result > 0 ? (size_t)result : 0;
}

static void send_all(Channel *channel, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes && !channel->failed;)
        done += bytes_moved(
            channel, send(channel->socket, (const char *)data + done, bytes - done, MSG_NOSIGNAL));
}

static void receive_all(Channel *channel, void *data, size_t bytes) {
    for (size_t done = 0; done < bytes && !channel->failed;)
        done += bytes_moved(channel, recv(channel->socket, (char *)data + done, bytes - done, 0));
    if (channel->failed && bytes)
        memset(data, 0, bytes);
}

void channel_send(Channel *channel, const void *data, size_t bytes) {
    send_all(channel, &bytes, sizeof bytes);
    send_all(channel, data, bytes);
}

void channel_send_text(Channel *channel, const char *text) {
    channel_send(channel, text, text ? strlen(text) : 0);
}

void channel_receive(Channel *channel, void *data, size_t bytes) {
    size_t sent = 0;
    receive_all(channel, &sent, sizeof sent);
    channel->failed |= sent != bytes;
    receive_all(channel, data, bytes);
}

Bytes channel_receive_bytes(Channel *channel, Arena *arena) {
    size_t bytes = 0;
    receive_all(channel, &bytes, sizeof bytes);
    char *data = arena_alloc(arena, bytes + 1);
    receive_all(channel, data, bytes);
    return (Bytes){data, bytes};
}

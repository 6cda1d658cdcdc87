"""A real MQTT broker on loopback that can be stopped, and a subscriber that misses nothing."""

import getpass
import json
import os
import shutil
import subprocess
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from support.rtsp import PASSWORD, free_port, is_listening, wait_until

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


class Broker:
    """It wants the user `port` and `PASSWORD`, and keeps its sessions over a stop."""

    def __init__(self, folder):
        self.port, self._folder, self._process = free_port(), folder, None
        (folder / "passwords").write_text(f"port:{PASSWORD}\n")
        program = shutil.which("mosquitto_passwd")
        subprocess.run([program, "-U", "passwords"], cwd=folder, check=True, capture_output=True)
        (folder / "mosquitto.conf").write_text(
            f"listener {self.port} 127.0.0.1\npassword_file passwords\npersistence true\n"
            f"user {getpass.getuser()}\nlog_dest none\n"
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._process = subprocess.Popen([MOSQUITTO, "-c", "mosquitto.conf"], cwd=self._folder)
        wait_until(lambda: is_listening(self.port))

    def stop(self):
        self._process.terminate()
        self._process.wait()

    @property
    def settings(self):
        """For a site file, with the password in the environment."""
        return {"host": "127.0.0.1", "port": self.port, "user": "port", "password": "${PASSWORD}"}

    @contextmanager
    def subscriber(self):
        heard, subscribed = Heard(), []
        client = Client(CallbackAPIVersion.VERSION2, "subscriber", clean_session=False)
        client.username_pw_set("port", PASSWORD)
        client.reconnect_delay_set(0.2, 1)
        client.on_message = lambda _, __, one: heard.append((one.topic, one.payload.decode()))
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", 1)
        client.loop_start()
        try:
            wait_until(lambda: subscribed)
            yield heard
        finally:
            client.disconnect()
            client.loop_stop()


class Heard(list):
    """Topics and their messages."""

    def on(self, topic):
        return [text for name, text in self if name == topic]

    def events(self):
        return [json.loads(text) for name, text in self if name.endswith("/events")]

#!/usr/bin/env python3
import os
import sys

from django.core.management import execute_from_command_line

from sayso.errors import SaysoError

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    try:
        execute_from_command_line()
    except SaysoError as error:
        sys.exit(str(error))

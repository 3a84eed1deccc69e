"""Options that several commands share, declared once. A group of them reaches a command as one value."""
# ruff: noqa: F403

from anomaly_cli.commands.options.choosing import *
from anomaly_cli.commands.options.common import *
from anomaly_cli.commands.options.declaring import *
from anomaly_cli.commands.options.labelling import *
from anomaly_cli.commands.options.reading import *
from anomaly_cli.commands.options.timing import *
from anomaly_cli.commands.options.writing import *

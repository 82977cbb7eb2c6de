from . import plot as plot
from .explaining import explain as explain
from .readings.explanation import Explanation as Explanation
from .reporting import check_report_path as check_report_path
from .reporting import report as report

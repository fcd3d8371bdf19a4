"""Reading ONNX models as graphs."""

from .models import load_onnx

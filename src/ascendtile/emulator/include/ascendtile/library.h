// High-level calls, written in the basic API.
#pragma once

"""What a fit holds, and how fits of older formats become fits of the present one."""

"""Ways to make a kernel's text smaller. They need not keep its meaning: whoever uses them tests the result."""

import pkg

assert pkg.answer() == 42, f"answer is {pkg.answer()}"

import demo

print("loss:", demo.LOSS)

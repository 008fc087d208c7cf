# Every router includes this.
topics:
  prices.>: {}
